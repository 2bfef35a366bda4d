import pytest

from fleet.analysis.compare.build import compare
from fleet.cli.outcome import exit_code
from fleet.cli.tables import show_run
from fleet.errors import InputError
from fleet.report.leaderboard import entries_of
from fleet.results.config import Settings
from tests.support.reports import run_with_each_failure, valid_output_run
from tests.support.runs import make_row, make_run, run_of


@pytest.fixture
def shown(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for name in ("FORCE_COLOR", "NO_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)

    def shown(run):
        show_run(run)
        return capsys.readouterr().out

    return shown


def words(text):
    return [line.split() for line in text.splitlines()]


def test_five_agents_fit_eighty_columns_in_one_table(shown):
    text = shown(make_run({f"agent-20{i}": "1" * (100 + i) + "0" * (50 - i) for i in range(5)}))
    assert max(map(len, text.splitlines())) <= 80
    assert ["1", "agent-204", "104/150", "69.3%", "62–76", "1.00", "s", "1.00", "s", "200", "ms", "5"] in words(text)
    assert "All 5 agents have one profile" in text


def test_thirty_agents_with_many_metrics_lose_no_figure(shown):
    hosts = {f"agent-{i}": {"metrics": {f"metric_{m}": 1000 * (i + 1) + m for m in range(12)}} for i in range(30)}
    text = shown(make_run(dict.fromkeys(hosts, "10"), hosts=hosts))
    assert max(map(len, text.splitlines())) <= 80
    assert {f"{value:,}" for host in hosts.values() for value in host["metrics"].values()} <= set(text.split())


def test_an_incomplete_agent_has_its_cause_and_no_rank_or_rate(shown):
    hosts = {"lost": {"problem": "No route to host."}, "weak": {"notes": ["The endpoint sent no usage."]}}
    text = shown(make_run({"lost": "111e", "weak": "1000"}, hosts=hosts))
    assert [line[:4] for line in words(text) if "1/4" in line or "3/4" in line] == [
        ["1", "weak", "1/4", "25.0%"],
        ["lost", "3/4", "incomplete", "–"],
    ]
    flowing = " ".join(text.split())
    assert "lost is incomplete and not ranked. 1 of 4 attempts went ungraded: No route to host." in flowing
    assert "weak: The endpoint sent no usage." in flowing


def test_ranks_are_the_comparisons():
    hosts = {agent: {"mean_reward": mean} for agent, mean in zip("abcde", (0.5, 0.9, 0.5, 1, 0), strict=True)}
    run = make_run({"a": [1.0, 0.0], "b": [0.9, 0.9], "c": [0.0, 1.0], "d": "1e", "e": "00"}, hosts=hosts)
    ranks = [(entry.name, entry.rank) for entry in entries_of(run.summary)]
    assert ranks == [(standing.name, standing.rank) for standing in compare([run]).suites[0].standings]
    assert ranks == [("b", 1), ("a", 2), ("c", 2), ("e", 4), ("d", None)]


def test_shards_are_totalled_and_not_ranked(shown):
    text = shown(run_of([make_row("a", "x", "1"), make_row("b", "y", "0")], settings=Settings(shard=True)))
    assert "#" not in text and "Together they passed 1 of 2." in " ".join(text.split())


def test_text_stays_text(shown):
    name = "[red]:cat:"
    text = shown(
        make_run({name: "e"}, hosts={name: {"problem": "\x1b]0;title\x07\n1  forged", "metrics": {name: name}}})
    )
    assert text.count(name) == 4
    assert "\x1b" not in text and "\x07" not in text and "\n1  forged" not in text


def test_no_color(shown, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    assert "\x1b[33m" in shown(make_run({"a": "e"}))
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b[33m" not in shown(make_run({"a": "e"}))


def test_numbers_are_columns_and_text_metrics_are_remarks(shown):
    metrics = {"recall_at_k": 0.75, "k": 5, "query_prefix": "query:", "document_prefix": "", "note": "Mind this."}
    text = shown(make_run({"a": "1"}, hosts={"a": {"metrics": metrics}}))
    assert "Recall@5" in text and "0.750" in text
    assert text.splitlines()[-2:] == ["Query prefix: “query:”", "Mind this."]


def test_a_name_is_not_broken_to_make_room_for_a_metric(shown):
    name = "local-1/qwen3-coder-30b"
    text = shown(make_run({name: "10"}, hosts={name: {"metrics": {"wer": 0.1, "word_accuracy": 0.9}}}))
    assert text.count(name) == 2


def test_cut_off_and_badly_formatted_answers_have_columns(shown):
    assert ["a", "1/5", "20.0%", "4–62", "2", "1"] in [line[:6] for line in words(shown(run_with_each_failure()))]
    assert "Cut" not in shown(make_run({"a": "10"}))


def test_valid_output_is_not_shown_or_enforced_as_a_pass_rate(shown):
    run = valid_output_run("11")
    text = shown(run)
    assert "Valid" in text and "--stt-model" in text and "pass" not in text.lower()
    assert exit_code([run], None) == 0
    with pytest.raises(InputError, match=r"--fail-under.*--stt-model"):
        exit_code([run], 50)
