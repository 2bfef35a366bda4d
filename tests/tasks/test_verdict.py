import random

import pytest

from fleet.tasks.facts import AgentFacts, StepFacts, TimeSpan, TrialError, TrialFacts, VerifierFacts
from fleet.tasks.format.load import load_tasks
from fleet.tasks.trial.variables import Variables
from fleet.tasks.verdict import grade_trial, read_rewards

SPAN = TimeSpan(started=0, ended=1)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"reward_txt": " 0.5\n"}, {"reward": 0.5}),
        ({"reward_txt": "0", "reward_json": '{"a": true, "b": -2}'}, {"a": 1, "b": -2}),
        ({}, "no_reward"),
        ({"reward_txt": "1", "timed_out": True}, "verifier_timeout"),
        *(({"reward_txt": text}, "bad_reward") for text in ("", " ", "nan", "inf", "pass", "1 1")),
        *(
            ({"reward_txt": "1", "reward_json": text}, "bad_reward")
            for text in ("", "{}", "1", "[1]", '{"a": "1"}', '{"a": null}', '{"a": NaN}', '{"a": {"b": 1}}', "[" * 9999)
        ),
    ],
    ids=lambda value: str(value)[:60],
)
def test_a_reward_is_a_number_or_an_error(files, expected):
    try:
        assert read_rewards(VerifierFacts(span=SPAN, **files)) == expected
    except TrialError as error:
        assert error.fault.kind == expected


def stepped(write, strategy, least):
    toml = f'multi_step_reward_strategy = "{strategy}"\n'
    toml += "".join(f'[[steps]]\nname = "{name}"\nmin_reward = {least}\n' for name in "abc")
    return load_tasks(write(toml, files={f"steps/{name}/instruction.md": "Go." for name in "abc"})).cases[0].task


def verdict_of(task, *rewards):
    steps = [
        StepFacts(name="s", not_started="no")
        if reward is None
        else StepFacts(name="s", agent=AgentFacts(span=SPAN), verifier=VerifierFacts(span=SPAN, reward_txt=str(reward)))
        for reward in rewards
    ]
    return grade_trial(task, TrialFacts(trial="t", checksum="", span=SPAN, steps=steps))


@pytest.mark.parametrize(
    ("strategy", "rewards", "expected"),
    [
        ("mean", (1, 1, 1), 1),
        ("mean", (1, 0.5, 0), 0.5),
        ("mean", (0.3,), 0.1),
        ("mean", (0.3, 1, 1), 0.1),
        ("mean", (0.6, None), 0.2),
        ("final", (0.5, 0.5, 1), 1),
        ("final", (1, 0.4), 0),
    ],
)
def test_a_step_that_never_ran_counts_as_zero(write, strategy, rewards, expected):
    verdict = verdict_of(stepped(write, strategy, 0.5), *rewards)
    assert (verdict.rewards["reward"], verdict.passed) == (pytest.approx(expected), expected == 1)


def test_a_set_up_that_fails_after_faultless_steps_is_an_error(write):
    assert verdict_of(stepped(write, "mean", 0), 1, None).error.kind == "environment"


@pytest.mark.parametrize("strategy", ["mean", "final"])
def test_an_early_stop_is_never_a_pass(write, strategy):
    task, rng = stepped(write, strategy, 10), random.Random(1)
    for _ in range(200):
        assert not verdict_of(task, *[rng.uniform(10, 20)] * rng.randint(0, 1), rng.uniform(-1, 9.9)).passed


def test_a_task_gets_no_credential_unless_one_is_exported_for_it(monkeypatch):
    given = {"COLOUR": "red", "FLEET_API_KEY": "sk-real-key", "COPY": "sk-real-key", "OTHER_TOKEN": "private"}
    for name, value in (given | {"FLEET_TASK_JUDGE_KEY": "granted"}).items():
        monkeypatch.setenv(name, value)
    variables = Variables(["sk-real-key"])
    declared = {"a": "${COLOUR}", "b": "x${COLOUR}", "c": "${OTHER_TOKEN:-none}", "d": "${JUDGE_KEY}"}
    assert variables.resolve(declared) == {"a": "red", "b": "x${COLOUR}", "c": "none", "d": 0}
    assert variables.secrets == ["granted"]
    for name in ("FLEET_API_KEY", "COPY", "OTHER_TOKEN", "UNSET"):
        with pytest.raises(TrialError, match=f"FLEET_TASK_{name}"):
            variables.resolve({"a": f"${{{name}}}"})
