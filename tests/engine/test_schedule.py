import pytest

from fleet.engine.needs import share, turns


def test_each_endpoint_serves_one_model_at_a_time():
    agents = [("x", "a"), ("x", "b"), ("y", "c"), ("x", "a")]
    assert turns(agents, lambda agent: agent, False) == [[("x", "a"), ("x", "a"), ("y", "c")], [("x", "b")]]
    assert len(turns(agents, lambda agent: agent, True)) == 1


@pytest.mark.parametrize(("budget", "agents", "shared"), [(None, 5, (5, 1)), (2, 5, (2, 1)), (16, 5, (5, 3))])
def test_the_budget_is_shared_equally_and_never_exceeded(budget, agents, shared):
    assert share(budget, agents) == shared
