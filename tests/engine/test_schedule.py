"""Properties of `schedule()`, over states drawn at random."""

from collections import Counter
from dataclasses import replace
from itertools import groupby

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.engine.schedule import AgentKey, AgentState, Capacity, RunState, model_groups, schedule, split_budget

QUICK = settings(derandomize=True, deadline=None, database=None, max_examples=100)
CAPACITIES = st.builds(Capacity, st.none() | st.integers(1, 12), st.integers(1, 3), st.booleans())


@st.composite
def run_states(draw):
    cases, repeats = draw(st.integers(1, 8)), draw(st.integers(1, 3))
    attempts = st.sets(st.integers(0, cases * repeats - 1)).map(sorted)
    placements = draw(st.sampled_from([["host"], ["host", "sandbox"], ["sandbox per attempt"]]))

    def agent(number):
        return AgentState(
            f"agent-{number}",
            draw(st.sampled_from(placements)),
            draw(st.sampled_from(["x", "y", None])),
            draw(st.sampled_from(["a", "b", "c"])),
            draw(attempts),
            draw(st.dictionaries(st.sampled_from([None, "judge", "whisper"]), attempts, max_size=2)),
            draw(attempts),
        )

    count = draw(st.integers(1, 4))
    return [RunState(cases, repeats, [agent(n) for n in range(count)]) for _ in range(draw(st.integers(1, 2)))]


def agents_of(runs):
    return {AgentKey(index, agent.name): agent for index, run in enumerate(runs) for agent in run.agents}


def asking(stages):
    return [stage for stage in stages if stage.purpose in ("cases", "trials")]


def after(runs, stage):
    """The state once the stage has been done."""

    def update(index, agent):
        done = stage.work.get(AgentKey(index, agent.name), ())
        if stage.purpose == "code":
            return replace(agent, awaiting_code=[n for n in agent.awaiting_code if n not in done])
        if stage.purpose == "grading":
            left = [n for n in agent.awaiting_graders.get(stage.grader, ()) if n not in done]
            return replace(agent, awaiting_graders={**agent.awaiting_graders, stage.grader: left})
        return replace(agent, unasked=[n for n in agent.unasked if n not in done])

    return [replace(run, agents=[update(index, agent) for agent in run.agents]) for index, run in enumerate(runs)]


@QUICK
@given(run_states(), CAPACITIES)
def test_all_open_work_is_scheduled_exactly_once(runs, capacity):
    scheduled = Counter(
        (key, stage.purpose.replace("trials", "cases"), stage.grader, index)
        for stage in schedule(runs, capacity)
        for key, attempts in stage.work.items()
        for index in attempts
    )
    wanted = Counter()
    for key, agent in agents_of(runs).items():
        wanted.update((key, "cases", None, index) for index in agent.unasked)
        wanted.update((key, "code", None, index) for index in agent.awaiting_code)
        wanted.update((key, "grading", model, n) for model, some in agent.awaiting_graders.items() for n in some)
    assert scheduled == wanted


@QUICK
@given(run_states(), CAPACITIES)
def test_the_engines_loop_does_what_the_dry_run_prints(runs, capacity):
    """Scheduling again after each stage never changes which work goes together, or its order."""

    def essence(stage):
        return stage.purpose, stage.grader, dict(stage.work), stage.workers, stage.requests_each

    planned, done = schedule(runs, capacity), []
    while stages := schedule(runs, capacity):
        assert len(done) < len(planned)
        done.append(stages[0])
        runs = after(runs, stages[0])
    assert list(map(essence, done)) == list(map(essence, planned))


@QUICK
@given(run_states(), CAPACITIES)
def test_no_stage_is_empty_or_exceeds_the_capacity(runs, capacity):
    agents = agents_of(runs)
    for stage in schedule(runs, capacity):
        assert stage.work and all(stage.work.values()) and stage.workers >= 1 and stage.requests_each >= 1
        placements = {agents[key].placement for key in stage.work}
        if stage.purpose in ("code", "trials") or (stage.purpose == "cases" and placements == {"sandbox"}):
            assert stage.workers <= capacity.sandboxes
        if stage.purpose != "code" and capacity.concurrency:
            assert stage.workers * stage.requests_each <= capacity.concurrency


@QUICK
@given(run_states(), CAPACITIES)
def test_an_endpoint_serves_one_model_and_one_arm_at_a_time(runs, capacity):
    agents = agents_of(runs)
    for stage in asking(schedule(runs, replace(capacity, mix_models=False))):
        loads = {(agents[key].endpoint, agents[key].model) for key in stage.work}
        assert len(loads) == len({endpoint for endpoint, _ in loads})
        assert len({key.run for key in stage.work}) == 1


@QUICK
@given(run_states(), CAPACITIES)
def test_downloads_come_first_and_graders_wait_for_the_last_case(runs, capacity):
    def rank(stage):
        return {"cases": 1, "trials": 1, "grading": 2 if stage.grader else 0, "code": 3}[stage.purpose]

    ranks = [rank(stage) for stage in schedule(runs, capacity)]
    assert ranks == sorted(ranks)


@QUICK
@given(run_states(), CAPACITIES)
def test_every_case_is_asked_once_before_any_is_repeated(runs, capacity):
    for stage in asking(schedule(runs, capacity)):
        for attempts in stage.work.values():
            numbers = [index % runs[0].repeats for index in attempts]
            assert numbers == sorted(numbers)


def test_arms_alternate_as_abba():
    run = RunState(12, 1, [AgentState("one", "host", "x", "a", range(12))])
    stages = schedule([run, run], Capacity(None, 1))
    arms = [key.run for stage in stages for key in stage.work]
    assert arms == [0, 1, 1, 0] * 3 and [len(list(same)) for _, same in groupby(arms)] == [1, 2, 2, 2, 2, 2, 1]


def test_each_endpoint_serves_one_model_at_a_time():
    agents = [("x", "a"), ("x", "b"), ("y", "c"), ("x", "a")]
    assert model_groups(agents, lambda agent: agent, False) == [[("x", "a"), ("x", "a"), ("y", "c")], [("x", "b")]]
    assert len(model_groups(agents, lambda agent: agent, True)) == 1


@pytest.mark.parametrize(("budget", "agents", "shared"), [(None, 5, (5, 1)), (2, 5, (2, 1)), (16, 5, (5, 3))])
def test_the_budget_is_shared_equally_and_never_exceeded(budget, agents, shared):
    assert split_budget(budget, agents) == shared
