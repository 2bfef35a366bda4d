"""The report as a reader meets it, in headless Chromium."""

import json
from dataclasses import replace

import pytest

from fleet.analysis.compare.build import compare
from fleet.analysis.reviews import add_review
from fleet.results.config import Settings
from fleet.results.rows import CheckOutcome, RowError
from fleet.results.summary import Wave
from tests.support.reports import HOSTILE, put, run_with_each_failure, sample_run, valid_output_run
from tests.support.runs import make_row, make_run, run_of


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def listed(page):
    return texts(page, ".case b")


def open_case(page, case):
    page.locator("button.case", has=page.get_by_text(case, exact=True)).click()
    return page.locator("dialog")


def test_the_leaderboard_ranks_complete_agents_and_draws_their_intervals(view):
    page = view(make_run({"lost": "1111e", "weak": "10000", "good": "11110"}, hosts={"lost": {"problem": "No route."}}))
    leaderboard = page.get_by_role("region", name="Leaderboard")
    assert texts(leaderboard, "tbody b") == ["good", "weak", "lost"]
    assert texts(leaderboard, ".rank") == ["1", "2", "–"]
    assert texts(leaderboard, ".strong") == ["80.0%", "20.0%", "incomplete"]
    ends = leaderboard.locator(".range").evaluate_all(
        "all => all.map(l => [l.x1, l.x2].map(x => x.baseVal.valueInSpecifiedUnits))"
    )
    assert ends == [pytest.approx([37.55, 96.38], abs=0.01), pytest.approx([3.62, 62.45], abs=0.01)]
    assert "No route." in page.locator("#leaderboard-1").inner_text()


def test_filters_agree_with_the_comparison(view):
    run = make_run(
        {"a": ["11", "11", "10", "00", "11", "10"], "b": ["11", "00", "10", "00", "ee", "11"]},
        row=lambda agent, case: {"category": "odd" if case % 2 else "even", "response": f"{agent} said {case}"},
    )
    page = view(run)
    page.get_by_role("button", name="Disagreements").click()
    assert listed(page) == sorted(d.id for d in compare([run]).suites[0].disagreements) == ["case-1", "case-5"]
    page.get_by_role("button", name="Flaky").click()
    assert listed(page) == ["case-2", "case-5"]
    page.get_by_role("combobox").select_option("even")
    assert listed(page) == ["case-2"]
    page.locator(".switcher button", has_text="Not graded").click()
    assert listed(page) == ["case-4"]
    page.locator(".switcher button", has_text="All").click()
    page.get_by_role("searchbox").fill("B SAID 2")
    assert listed(page) == ["case-2"]
    page.get_by_role("searchbox").fill("nowhere")
    assert texts(page, ".grid tbody") == ["No case matches."]


def test_the_keyboard_reaches_a_case_and_returns_from_it_across_pages(view):
    page = view(make_run({"a": "1" * 130, "b": "0" * 130}))
    page.get_by_role("searchbox").focus()
    for key in ("Tab", "End", *["PageDown"] * 10, "Enter"):
        page.keyboard.press(key)
    assert texts(page, "dialog h2") == ["case-99"]
    assert texts(page, "dialog .chosen h3") == ["b"]
    page.keyboard.press("ArrowRight")
    assert texts(page, "dialog h2") == ["case-100"]
    page.keyboard.press("Escape")
    page.locator("dialog").wait_for(state="detached")
    assert page.locator(":focus").get_attribute("aria-label") == "b, case-100: Failed"
    assert page.get_by_role("status").inner_text() == "101–130 of 130 cases"


def test_a_case_shows_each_answer_with_its_failed_check_and_review(view, tmp_path):
    run = sample_run("inference", tmp_path, {"a": ["11"], "b": ["10"]})
    add_review(run, "case-0", "pass", agent="b", attempt=2, note="Five is fair.", decision_id="D-7")
    page = view(run)
    assert page.locator(".cell.reviewed").get_attribute("aria-label") == "b, case-0: 1 of 2 passed, reviewed"
    dialog = open_case(page, "case-0")
    assert texts(dialog, ".question pre") == ["What is 2 + 2?"]
    assert texts(dialog, ".literals code") == ["4", "four"]
    assert texts(dialog, "article pre") == ["4", "5"]
    second = dialog.locator("article").nth(1)
    assert "Five is fair." in second.inner_text() and "D-7" in second.inner_text()
    second.get_by_role("button", name="1").click()
    assert texts(second, "pre") == ["4"] and not texts(second, ".review")


@pytest.mark.parametrize("modality", ["vision", "imagegen"])
def test_images_are_shown_in_place(view, tmp_path, modality):
    images = open_case(view(sample_run(modality, tmp_path)), "case-2").locator("figure img")
    widths = images.evaluate_all("all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))")
    assert widths == [320] * (1 if modality == "vision" else 3)


@pytest.mark.parametrize("modality", ["stt", "tts"])
def test_audio_plays(view, tmp_path, modality):
    players = open_case(view(sample_run(modality, tmp_path)), "case-2").locator("audio")
    lengths = players.evaluate_all("all => Promise.all(all.map(a => a.play().then(() => a.duration)))")
    assert lengths == [0.5] * (1 if modality == "stt" else 3)


def test_relevant_documents_are_marked(view, tmp_path):
    dialog = open_case(view(sample_run("embeddings", tmp_path)), "case-2")
    assert texts(dialog.locator("article").first, ".retrieved li") == ["doc-2", "doc-1 relevant", "doc-3"]


def test_a_task_shows_its_trajectory_rewards_and_verifier_output(view, tmp_path):
    card = open_case(view(sample_run("task", tmp_path)), "case-2").locator("article").nth(1)
    assert texts(card, ".call pre") == [
        "shell $ tail app.log",
        "unknown key on line 1",
        "shell $ cat app.conf",
        "prot = 80",
    ]
    assert texts(card, ".criterion .pill") == ["0.5", "0.5", "1", "0"]
    assert "1 of 2 tests passed" in card.inner_text()


def test_odd_or_missing_evidence_does_not_break_a_task(view, tmp_path):
    odd = {"steps": [None, 3, {"tool_calls": [None, {}], "observation": {"results": [1]}, "message": [None]}]}
    files = {"odd": json.dumps(odd), "null": "null", "torn": '{"steps": ['}
    paths = [*(put(tmp_path, name, text) for name, text in files.items()), "gone"]
    details = {"a": None, "b": [1, {"criteria": [None, 2], "components": [None]}], "c": {"criteria": 5}}
    run = make_run({"a": "0"}, modality="task", row={"trajectories": paths, "reward_details": details, "trial": "no"})
    dialog = open_case(view(replace(run, folder=tmp_path)), "case-0")
    assert texts(dialog, ".absent") == [
        "torn is not in this report: it cannot be read.",
        "gone is not in this report: it is missing from the run folder.",
    ]


def test_hostile_text_stays_text_everywhere(view, tmp_path):
    steps = [{"step_id": HOSTILE, "source": "agent", "message": HOSTILE, "tool_calls": [{"function_name": HOSTILE}]}]
    fields = {
        **dict.fromkeys(("prompt", "response", "category", "priority", "model", "failure_category"), HOSTILE),
        "error": RowError(kind=HOSTILE, message=HOSTILE),
        "checks": [CheckOutcome(check=HOSTILE, passed=False, detail=HOSTILE)],
        "inputs": [HOSTILE],
        "reward_details": {HOSTILE: HOSTILE},
        "trajectories": [put(tmp_path, "t.json", json.dumps({"steps": steps}))],
    }
    rows = [
        make_row(agent, case, "0", modality="task", **fields)
        for agent in (HOSTILE, "b")
        for case in (HOSTILE, "__proto__")
    ]
    run = run_of(
        rows,
        modality="task",
        hosts={"b": {"notes": [HOSTILE], "metrics": {HOSTILE: HOSTILE}, "profile": {"system_prompt": HOSTILE}}},
        waves=[Wave(kind="cases", lane=HOSTILE, label=HOSTILE, started=0, ended=1)],
        **dict.fromkeys(("suite", "label", "verifier", "run_id"), HOSTILE),
    )
    page = view(replace(run, folder=tmp_path))
    assert listed(page) == [HOSTILE, "__proto__"]
    page.locator("button.cell").first.click()
    assert texts(page, "dialog article > .stack > pre") == [HOSTILE, HOSTILE]
    assert page.evaluate("window.hacked") is None
    assert page.locator("img, [onload], [onerror]").count() == 0
    assert page.locator("script:not([type])").count() == 1


def test_the_policy_stops_what_the_page_did_not_bring(view):
    page = view(make_run({"a": "1"}))
    blocked = page.evaluate("""() => new Promise((resolve) => {
        document.addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        new Image().src = "beside-the-report.png";
    })""")
    assert blocked == "img-src"
    page.close()
    view.trouble.clear()


def test_the_trend_runs_from_oldest_to_newest_and_skips_incomplete_runs(view):
    runs = [
        make_run({"a": marks}, run_id=f"run-{day}", timestamp=f"2026-01-0{day}T00:00:00Z")
        for day, marks in ((3, "1110"), (1, "1000"), (2, "11ee"))
    ]
    page = view(*runs)
    assert texts(page, "#trend-1 circle") == ["#2@a: 25.0%", "#1@a: 75.0%"]
    assert "25.0% → 75.0%" in page.locator("#trend-1").inner_text()


def test_charts_hold_every_timed_attempt_and_wave(view, tmp_path):
    page = view(sample_run("inference", tmp_path))
    assert sum(int(text.split()[0]) for text in texts(page, ".bin")) == 36
    assert page.locator(".lanes .wave").count() == 6
    slow = texts(page, "#latency-1 .aside")
    page.get_by_role("button", name="First token").click()
    assert texts(page, "#latency-1 .aside") != slow


def test_different_suites_get_sections_and_shards_one_column(view):
    rows = [make_row("a", "x", "1"), make_row("b", "y", "0")]
    sharded = run_of(rows, suite="other.json", suite_sha256="6" * 64, settings=Settings(shard=True))
    page = view(make_run({"a": "1"}), sharded)
    assert texts(page, "h1") == ["sums.json", "other.json"]
    assert texts(page, "#suite-2 .cell") == ["✓", "✕"]


def test_both_themes_and_a_phone_with_thirty_agents(view):
    page = view(make_run({f"agent-with-a-long-name-{i}": "10" for i in range(30)}))
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    def background():
        return page.evaluate("getComputedStyle(document.documentElement).backgroundColor")

    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.get_by_role("button", name="Switch between light and dark").click()
    assert background() == light


def test_an_images_questions_are_shown_with_their_answers(view):
    answers = [{"question": "Is it red?", "answer": "No.", "passed": False}]
    dialog = open_case(view(make_run({"a": "1"}, modality="imagegen", row={"answers": answers})), "case-0")
    assert texts(dialog, ".checks .failed") == ["✕Is it red?No."]


def test_a_code_check_is_shown_as_code_without_its_unused_settings(view):
    code = {"language": "python", "exec": "assert f(1)\nassert f(2)\n", "expected_stdout": None}
    dialog = open_case(view(make_run({"a": "0"}, row={"code": code})), "case-0")
    assert texts(dialog, ".question pre.code") == ["language python\nexec \nassert f(1)\nassert f(2)\n"]


def test_cut_off_and_badly_formatted_answers_are_named_and_can_be_listed(view):
    page = view(run_with_each_failure())
    labels = page.locator("button.cell").evaluate_all("all => all.map(cell => cell.title.split(': ')[1])")
    assert labels == ["Passed", "Failed", "Cut off", "Cut off", "Bad format"]
    page.locator(".switcher button", has_text="Cut off").click()
    assert listed(page) == ["case-2", "case-3"]
    assert texts(open_case(page, "case-2"), "article .pill") == ["✕ Cut off"]


def test_valid_output_is_never_called_a_pass_rate(view):
    page = view(valid_output_run())
    assert texts(page, ".legend .pill") == ["✓ Valid output", "✕ Invalid output"]
    assert texts(page, ".strong") == ["50.0%"]
    assert "pass" not in page.locator("main").inner_text().lower()


def test_a_case_shows_the_expected_and_the_stated_answer(view):
    call = {"name": "ping", "arguments": {"host": "a.example"}}
    fields = [
        {"answer": ["Tokyo"], "choices": ["Kyoto"], "stated_answer": "Kyoto"},
        {"expected_tool_calls": [call, call], "ordered": True},
        {"expected_tool_calls": []},
    ]
    dialog = open_case(page := view(make_run({"a": "000"}, row=lambda _, case: fields[case])), "case-0")
    assert texts(dialog, ".literals code") == ["Tokyo", "Kyoto"]
    assert texts(dialog, ".stated") == ["Stated answer: Kyoto"]
    page.keyboard.press("ArrowRight")
    assert texts(dialog, ".question h5") == ["Tool calls, in this order"]
    assert texts(dialog, ".question pre.code") == ['name ping\narguments {"host":"a.example"}\n'] * 2
    page.keyboard.press("ArrowRight")
    assert texts(dialog, ".question h5") == ["No tool call"]
