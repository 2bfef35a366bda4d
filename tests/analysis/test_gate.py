import json
import random
from collections import Counter
from dataclasses import replace
from itertools import combinations_with_replacement, product
from math import comb, factorial, prod

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.analysis import open_run
from fleet.analysis.gate.decision import ExternalChecks, GateInput
from fleet.analysis.gate.evaluate import gate
from fleet.analysis.reviews import add_review
from fleet.errors import InputError
from fleet.results.config import Settings
from tests.support.runs import make_row, make_run, run_of, save_run

WEAK, STRONG = "1" * 10 + "0" * 10, "1" * 18 + "0" * 2
NEW = {"system_prompt": "Think."}


def decide(before, after, *, p0=(0,), old=None, new=None, budget=None):
    def side(answers, fields):
        return [make_run(answers if isinstance(answers, dict) else {"a": answers}, p0=p0, **fields)]

    sides = GateInput(side(before, old or {}), side(after, {"profile": NEW, **(new or {})}))
    return sides.decide(ExternalChecks(max_cost_per_pass=budget))


def repeated(marks, times):
    return [mark * times for mark in marks]


def said(verdict):
    return " ".join(verdict.reasons)


def test_a_clear_gain_is_promoted_under_the_documented_names():
    document = decide(WEAK, STRONG).model_dump(mode="json")
    assert document["decision"] == "promote"
    assert document["meanRewardDelta"] == pytest.approx(0.4)
    assert document["pValue"] == 0.5**8
    assert document["changedVariables"] == ["system_prompt"]
    assert [document[name] for name in ("timeoutRateDelta", "evidenceCompletenessDelta")] == [0, 0]
    assert (document["p0QcGateRegressionCount"], document["costPerPassDelta"]) == (0, None)
    assert document["confidenceInterval"][0] > 0
    assert document["remainingRisk"]


@pytest.mark.parametrize(("flips", "up", "down"), [(0, "hold", "hold"), (4, "hold", "hold"), (5, "promote", "revert")])
def test_five_flips_decide_and_four_do_not(flips, up, down):
    better = "1" * (10 + flips) + "0" * (10 - flips)
    assert (decide(WEAK, better).decision, decide(better, WEAK).decision) == (up, down)


def test_a_hold_says_how_many_cases_would_tell():
    verdict = decide(WEAK, "1" * 9 + "0" + "111" + "0" * 7)
    assert (verdict.decision, verdict.cases_needed) == ("hold", 145)
    assert "About 145" in said(verdict)


def test_a_real_gain_under_two_points_is_held():
    assert "under the 2 points" in said(decide("1" * 390 + "0" * 10, "1" * 397 + "0" * 3))
    assert decide("1" * 390 + "0" * 10, "1" * 398 + "0" * 2).decision == "promote"


def test_repeats_and_hosts_with_one_profile_are_not_more_cases():
    before, after = repeated(WEAK, 10), repeated("1" * 13 + "0" * 7, 10)
    verdict = decide(dict.fromkeys("abcde", before), dict.fromkeys("abcde", after))
    assert (verdict.decision, verdict.cases, verdict.p_value) == ("hold", 20, 0.125)


def test_one_lucky_attempt_does_not_beat_ten_honest_ones():
    honest = ["1" * 9 + "0"] * 20
    verdict = decide("1" * 20, honest, p0=())
    assert (verdict.decision, verdict.mean_reward_delta) == ("hold", pytest.approx(-0.1))


def test_shards_are_pooled_whichever_host_got_a_case():
    def sharded(marks, hosts, **fields):
        rows = [make_row(hosts[index % len(hosts)], f"case-{index}", mark) for index, mark in enumerate(marks)]
        return [run_of(rows, settings=Settings(shard=True), **fields)]

    verdict = GateInput(sharded(WEAK, "abc"), sharded(STRONG, "cb", profile=NEW)).decide(ExternalChecks())
    assert (verdict.promoted, verdict.cases, verdict.changed_variables) == (True, 20, ("system_prompt",))


def test_one_agents_regression_is_not_hidden_by_the_others_gain():
    hosts = {"hosts": {name: {"profile": {"model": name}} for name in "abc"}}
    before = {"a": WEAK, "b": WEAK, "c": STRONG}
    verdict = decide(before, {"a": "1" * 20, "b": "1" * 20, "c": WEAK}, old=hosts, new=hosts)
    assert (verdict.decision, verdict.mean_reward_delta > 0) == ("revert", True)
    assert "for c" in verdict.reasons[0]
    doubtful = decide(before, {"a": "1" * 20, "b": "1" * 20, "c": "1" * 13 + "0" * 7}, old=hosts, new=hosts)
    assert doubtful.decision == "hold"


def test_one_suites_regression_is_not_hidden_by_anothers_gain():
    def side(first, second, **fields):
        return [make_run({"a": first}, **fields), make_run({"a": second}, suite="other.json", **fields)]

    verdict = GateInput(side("0" * 60, STRONG), side("1" * 60, WEAK, profile=NEW)).decide(ExternalChecks())
    assert (verdict.decision, verdict.cases) == ("revert", 80)
    assert "for other.json" in verdict.reasons[0]


def test_agents_are_paired_by_profile_when_their_hosts_moved():
    def hosts(names):
        return {"hosts": {name: {"profile": {"model": model}} for name, model in zip(names, "xy", strict=True)}}

    verdict = decide(
        {"a": WEAK, "b": STRONG}, {"d": STRONG, "c": WEAK}, old=hosts("ab"), new=hosts("cd") | {"profile": {}}
    )
    assert (verdict.changed_variables, verdict.cases_better, verdict.cases_worse) == (("host",), 0, 0)


def test_an_agent_without_a_counterpart_blocks():
    verdict = decide({"a": WEAK, "b": WEAK}, {"a": STRONG}, old={"hosts": {"b": {"profile": {"model": "other"}}}})
    assert verdict.decision == "blocked"
    assert "the baseline's b" in said(verdict)


def playbook(path, sha256):
    return {"settings": Settings(playbooks=[{"when": "before", "path": path, "sha256": sha256}])}


def host(**fields):
    return {"hosts": {"a": fields}}


@pytest.mark.parametrize(
    ("old", "new", "variables"),
    [
        (host(served_model="x"), host(served_model="y"), ["served_model"]),
        (host(served_model="x"), host(served_model="y", profile={"model": "large"}), ["model"]),
        (host(served_model="x"), host(served_model="y", profile=NEW), ["system_prompt", "served_model"]),
        (host(served_model="x"), host(profile=NEW), ["system_prompt"]),
        (host(), host(profile={"params": {"top_p": 0.5, "seed": 1}}), ["params.top_p", "params.seed"]),
        (host(profile={"params": {"seed": 1}}), host(profile={"params": {"seed": 1.0}}), []),
        (host(agent_version="1"), host(agent_version="2", profile={"setup": "pip install a==2"}), ["agent_version"]),
        (host(agent_version="1"), host(agent_version="2", profile={"command": ["b"]}), ["command"]),
        (host(), host(host="elsewhere"), ["host"]),
        (host(), host(host="elsewhere", profile=NEW), ["system_prompt"]),
        (host(), host(profile={"model": "large", "endpoint": "http://b.example/v1"}), ["model"]),
        ({}, {"settings": Settings(timeout=600)} | host(profile=NEW), ["system_prompt", "timeout"]),
        (host(), host(profile={"reasoning_tokens": 0}), ["reasoning_tokens"]),
        ({}, playbook("a.yml", "1"), ["playbooks"]),
        (playbook("a.yml", "1"), playbook("a.yml", "2") | host(profile=NEW), ["system_prompt", "playbooks"]),
        (playbook("a.yml", "1"), playbook("moved.yml", "1"), []),
    ],
)
def test_what_counts_as_a_variable(old, new, variables):
    verdict = decide(WEAK, STRONG, old=old, new={"profile": {}, **new})
    assert list(verdict.changed_variables) == variables
    assert verdict.decision == ("blocked" if len(variables) > 1 else "promote")


@pytest.mark.parametrize("field", ["suite_sha256", "verifier"])
def test_another_suite_or_verifier_blocks_even_an_incomplete_run(field):
    verdict = decide(WEAK, "e" + STRONG[1:], new={field: "other"})
    assert (verdict.decision, verdict.exit_code, verdict.mean_reward_delta) == ("blocked", 2, None)


def test_an_outage_is_neither_a_loss_nor_ignored():
    verdict = decide(STRONG, "e" * 10 + STRONG[10:])
    assert (verdict.decision, verdict.exit_code) == ("needs-review", 3)
    assert (verdict.mean_reward_delta, verdict.evidence_completeness_delta) == (0, -0.5)
    assert decide(STRONG, "e" * 20).mean_reward_delta is None


def test_missing_evidence_needs_review():
    verdict = decide(WEAK, STRONG, new={"row": lambda _, case: {"evidence_complete": case > 0}})
    assert (verdict.decision, verdict.evidence_completeness_delta) == ("needs-review", pytest.approx(-0.05))


@pytest.mark.parametrize("profile", [NEW, {}])
@pytest.mark.parametrize(
    ("broken", "declared", "repeats", "decision"),
    [
        (1, 1, 1, "hold"),
        (1, 1, 2, "hold"),
        (1, 1, 3, "revert"),
        (1, 10, 3, "revert"),
        (2, 2, 1, "hold"),
        (2, 2, 2, "revert"),
        (3, 3, 1, "revert"),
        (5, 10, 1, "hold"),
        (6, 10, 1, "revert"),
    ],
)
def test_a_broken_p0_case_outranks_a_gain_and_reverts_given_enough_evidence(
    profile, broken, declared, repeats, decision
):
    before, after = "1" * 10 + "0" * 30, "0" * broken + "1" * (40 - broken)
    verdict = decide(repeated(before, repeats), repeated(after, repeats), p0=range(declared), new={"profile": profile})
    counts = (verdict.p0_qc_gate_regression_count, len(verdict.disputed_p0_cases))
    assert (verdict.decision, counts) == (decision, (broken, 0) if decision == "revert" else (0, broken))
    assert "case-0" in verdict.reasons[0]


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.data(), st.integers(1, 4))
def test_a_p0_case_that_stopped_passing_always_is_never_promoted(data, repeats):
    marks = st.text("01", min_size=repeats, max_size=repeats)
    others = data.draw(st.lists(st.tuples(marks, marks), max_size=6))
    worse = data.draw(marks.filter(lambda attempts: "0" in attempts))
    before = ["1" * repeats, *(old for old, _ in others), *["0" * repeats] * 30]
    after = [worse, *(new for _, new in others), *["1" * repeats] * 30]
    assert decide(before, after, p0=range(1 + len(others))).decision in ("hold", "revert")


@pytest.mark.parametrize(("cases", "repeats"), [(1, 1), (3, 1), (6, 1), (1, 3), (2, 2), (2, 3), (1, 10)])
def test_flaky_p0_cases_revert_no_more_than_their_share_whatever_their_chance_of_passing(cases, repeats):
    """Exactly, over every outcome. No other case varies, so nothing else hints at noise."""
    reverted = []
    for outcome in combinations_with_replacement(product(range(repeats + 1), repeat=2), cases):
        sides = (["1" * passes + "0" * (repeats - passes) for passes in side] for side in zip(*outcome, strict=True))
        if decide(*sides, p0=range(cases)).decision == "revert":
            orders = factorial(cases) // prod(map(factorial, Counter(outcome).values()))
            passes = [count for both in outcome for count in both]
            reverted.append((orders * prod(comb(repeats, count) for count in passes), sum(passes)))
    attempts = 2 * cases * repeats
    for chance in (0.1, 0.3, 0.5, 0.7, 0.9):
        assert sum(ways * chance**passes * (1 - chance) ** (attempts - passes) for ways, passes in reverted) <= 0.016


@pytest.mark.parametrize(
    ("before", "after", "fields", "decision"),
    [
        ("1" * 10, "0" * 10, {}, "revert"),
        ("1" * 10, "1" * 3 + "0" * 7, {}, "revert"),
        ("1" * 10, "1" * 9 + "0", {}, "hold"),
        ("1" * 10, "1" * 10, {}, "promote-with-monitoring"),
        ("1" * 9 + "0", "1" * 8 + "00", {}, "promote-with-monitoring"),
        ("1" * 10, "1" * 9 + "e", {}, "needs-review"),
        ("1" * 10, "1" * 10, {"verifier": "other"}, "hold"),
        ("1" * 10, "1" * 10, {"hosts": {"a": {"served_model": "swapped"}}}, "hold"),
    ],
)
def test_a_recheck_decides_a_disputed_p0_case(before, after, fields, decision):
    sides = GateInput([make_run({"a": WEAK}, p0=(0,))], [make_run({"a": "0" + "1" * 19}, p0=(0,), profile=NEW)])
    part = {"p0": (0,), "settings": Settings(cases=["case-0"], repeats=10), **fields}
    again = make_run({"a": [before]}, **part), make_run({"a": [after]}, profile=NEW, **part)
    verdict = sides.decide(ExternalChecks(), [again])
    assert (verdict.decision, verdict.cases, verdict.cases_worse) == (decision, 20, 1)


@pytest.mark.parametrize(
    ("before", "after", "decision"),
    [
        ("111", "110", "hold"),
        ("1" * 10, "1110000000", "revert"),
        ("110", "000", "hold"),
        ("110", "100", "promote-with-monitoring"),
        ("0", "0", "hold"),
        ("000", "000", "promote-with-monitoring"),
        ("100", "111", "promote"),
    ],
)
def test_an_unsteady_p0_case(before, after, decision):
    sides = ([p0, *repeated(rest, len(p0))] for p0, rest in ((before, WEAK), (after, "1" * 20)))
    assert decide(*sides).decision == decision


def test_one_p0_failure_is_held_and_not_reverted():
    for after in ("00" + WEAK[2:-1] + "1", "0" + WEAK[1:]):
        assert decide(WEAK, after, new={"profile": {}}).decision == decide(WEAK, after).decision == "hold"
    assert decide(WEAK, "0" + WEAK[1:]).model_dump()["disputedP0Cases"] == ({"suite": "sums.json", "id": "case-0"},)


def test_valid_output_is_never_taken_for_quality():
    valid = {"measures": "valid_output"}
    verdict = decide(WEAK, STRONG, old=valid, new=valid)
    assert (verdict.decision, verdict.mean_reward_delta, verdict.candidate.mean_reward) == ("hold", None, None)
    assert "only valid output" in said(verdict)
    assert "Valid output fell" in said(broken := decide(STRONG, WEAK, old=valid, new=valid))
    assert broken.decision == "revert"

    def side(text, speech, **fields):
        return [make_run({"a": text}, p0=(0,), **fields), make_run({"a": speech}, suite="tts.json", **valid, **fields)]

    def both(text, speech):
        return GateInput(side(WEAK, WEAK), side(text, speech, profile=NEW)).decide(ExternalChecks()).decision

    assert [both(WEAK, STRONG), both(STRONG, WEAK), both(STRONG, "0" * 20)] == [
        "hold",
        "promote-with-monitoring",
        "revert",
    ]


def test_parts_of_a_suite_are_gated_only_against_the_same_part():
    def part(ids):
        return {"settings": Settings(cases=[f"case-{index}" for index in ids])}

    assert decide(WEAK, STRONG, new=part(range(20))).decision == "blocked"
    assert decide(WEAK, STRONG, old=part(range(1, 21)), new=part(range(20))).decision == "blocked"
    same = decide(WEAK, STRONG, old=part(range(20)), new=part(reversed(range(20))))
    assert (same.decision, "Only part of sums.json" in said(same)) == ("promote-with-monitoring", True)


def test_the_default_timeout_of_format_1_is_a_variable_only_if_it_was_reached():
    old = {"settings": Settings(timeout=120)}
    assert decide(WEAK, STRONG, old=old).changed_variables == ("system_prompt",)
    assert decide(WEAK[:-1] + "t", STRONG, old=old).decision == "blocked"
    assert decide(WEAK, STRONG, old=old, new={"row": {"wall_s": 130}}).decision == "blocked"


def test_timeouts():
    assert decide(WEAK, STRONG[:-1] + "t").decision == "hold"
    verdict = decide(WEAK, "1" * 10 + "t" * 5 + "0" * 5)
    assert (verdict.decision, verdict.timeout_rate_delta) == ("revert", 0.25)
    assert decide("1" * 10 + "t" * 10, STRONG[:-1] + "t").decision == "promote"


def price(usd):
    return {"row": {"cost_usd": usd}}


def test_cost():
    assert decide(WEAK, STRONG, old=price(0.01), new=price(0.018)).decision == "promote"
    costlier = decide(WEAK, STRONG, old=price(0.01), new=price(0.027))
    assert (costlier.decision, costlier.cost_per_pass_delta) == ("promote-with-monitoring", pytest.approx(0.01))
    assert decide(WEAK, STRONG, old=price(0.01), new=price(0.018), budget=0.02).decision == "promote"
    assert decide(WEAK, STRONG, old=price(0.01), new=price(0.018), budget=0.019).decision == "revert"
    assert decide("000", "000", new=price(0.01), budget=5).decision == "revert"


def test_unknown_cost_is_not_free():
    assert decide(WEAK, STRONG, budget=1).decision == "needs-review"
    assert decide(WEAK, STRONG, old=price(0.01)).decision == "promote-with-monitoring"
    partly = {"row": lambda _, case: {"cost_usd": 1.0 if case else None}}
    assert decide(WEAK, STRONG, new=partly, budget=2).decision == "needs-review"
    assert "at least $1.056" in said(decide(WEAK, STRONG, new=partly, budget=1))


def test_slower_or_unguarded_is_promoted_with_monitoring():
    slow = {"row": {"wall_s": 1.2}}
    assert decide(WEAK, STRONG, new=slow).decision == "promote-with-monitoring"
    assert decide(WEAK, STRONG, p0=()).decision == "promote-with-monitoring"
    crowded = decide(WEAK, STRONG, new=slow | {"settings": Settings(concurrency=8)})
    assert crowded.decision == "promote"
    assert any("different concurrency" in risk for risk in crowded.remaining_risk)
    assert decide(WEAK, STRONG, new=slow | {"concurrency": 2}).decision == "promote-with-monitoring"


def test_identical_noisy_agents_are_rarely_promoted_or_reverted():
    rng = random.Random(0)
    shell = make_run({"a": "1", "b": "1"}, hosts={"b": {"profile": {"model": "other"}}})
    reworded = make_run({"a": "1", "b": "1"}, hosts={"b": {"profile": {"model": "other"}}}, profile=NEW)
    rows = {
        (agent, case, mark): make_row(agent, f"case-{case}", mark, priority="P0" if case < 3 else None)
        for agent in "ab"
        for case in range(25)
        for mark in "10t"
    }

    def side(shell):
        marks = ((a, case, rng.choices("10t", (18 if case < 3 else 3, 1, 1))[0]) for a in "ab" for case in range(25))
        return [replace(shell, rows=[rows[key] for key in marks])]

    verdicts = [GateInput(side(shell), side(reworded)).decide(ExternalChecks()) for _ in range(400)]
    assert sum(verdict.promoted for verdict in verdicts) <= 20
    assert sum(verdict.decision == "revert" for verdict in verdicts) <= 20


@pytest.fixture
def stored(tmp_path):
    before = save_run(make_run({"a": WEAK}, run_id="before"), tmp_path)
    return before, save_run(make_run({"a": STRONG}, run_id="after", profile={"model": "large"}), tmp_path)


@pytest.mark.parametrize(
    ("command", "decision", "broken"),
    [
        ('test -f "$FLEET_RESULT" -a -f "$FLEET_RUN/manifest.json" -a "$FLEET_AGENTS" = a', "promote", 0),
        ("head -c 3000000 /dev/zero", "promote", 0),
        ('test "$FLEET_MODEL" = small', "revert", 1),
        ('test "$FLEET_SIDE" = baseline || sleep 60', "revert", 1),
        ("no-such-command", "hold", 0),
        ('echo >> "$FLEET_RUN/config.json"', "needs-review", 0),
    ],
)
def test_qc_commands(stored, command, decision, broken):
    verdict = gate(*stored, qc=[command], qc_timeout=1 if "sleep" in command else 60)
    assert (verdict.decision, verdict.p0_qc_gate_regression_count) == (decision, broken)


def test_a_key_that_a_qc_command_prints_is_not_kept(stored, monkeypatch):
    monkeypatch.setenv("FLEET_API_KEY", "sk-planted-key")
    verdict = gate(*stored, qc=['echo "key: $FLEET_API_KEY"'])
    assert verdict.qc[0].candidate.output == "key: [redacted]"


def test_an_altered_result_or_a_missing_manifest_needs_review(stored):
    before, after = stored
    document = json.loads(after.path.read_text())
    document["results"][-1] |= {"status": "passed", "passed": True, "reward": 1}
    after.path.write_text(json.dumps(document))
    (before.folder / "manifest.json").unlink()
    verdict = gate(before, open_run(after.path))
    assert verdict.decision == "needs-review"
    assert "after.json has been altered" in said(verdict)
    assert "manifest.json is missing" in said(verdict)


def test_a_review_is_a_risk_and_changes_no_figure(stored):
    plain = gate(*stored)
    add_review(stored[1], "case-11", "fail")
    reviewed = gate(*stored)
    assert reviewed.model_dump(exclude={"remaining_risk"}) == plain.model_dump(exclude={"remaining_risk"})
    assert "case-11" in reviewed.remaining_risk[-1]


def test_two_agents_of_one_run_although_a_third_was_lost(tmp_path):
    answers = {"a": WEAK, "b": STRONG, "c": "e" * 20}
    save_run(make_run(answers, hosts={"b": {"profile": {"model": "large"}}}), tmp_path)
    verdict = gate(open_run("latest@a", tmp_path), open_run("latest@large", tmp_path))
    assert (verdict.promoted, verdict.changed_variables) == (True, ("model",))
    with pytest.raises(InputError, match="It has a, b and c"):
        open_run("latest@d", tmp_path)


@pytest.mark.parametrize("options", [{"qc": [" "]}, {"max_cost_per_pass": float("nan")}, {"qc_timeout": 0}])
def test_options_that_would_check_nothing_are_refused(stored, options):
    with pytest.raises(InputError):
        gate(*stored, **options)
