import pytest

from fleet.errors import InputError
from fleet.run.agents import profile_of
from fleet.run.needs import share, turns


@pytest.mark.parametrize(
    ("variables", "field", "value"),
    [
        ({"fleet_command": "my-agent --say 'a b'"}, "command", ("my-agent", "--say", "a b")),
        ({"fleet_command": ["my-agent", "--steps", 3]}, "command", ("my-agent", "--steps", "3")),
        ({"fleet_command": "my-agent | tail -1"}, "command", ("/bin/sh", "-c", "my-agent | tail -1")),
        ({"fleet_live": "no"}, "live", False),
        ({"fleet_live": "True"}, "live", True),
        ({"fleet_params": '{"logprobs": true}'}, "params", {"logprobs": True}),
        ({"fleet_setup": ["a", "b"]}, "setup", "a\nb"),
    ],
)
def test_variables_as_people_write_them(variables, field, value):
    assert getattr(profile_of(variables)[0], field) == value


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"fleet_modle": "a"}, "Did you mean fleet_model"),
        ({"fleet_prompt": "a"}, "Did you mean fleet_system_prompt"),
        ({"fleet_temperature": 1}, "fleet_params"),
        ({"fleet_system_prompt": False}, "in quotes"),
        ({"fleet_model": 1.1}, "in quotes"),
        ({"fleet_live": "maybe"}, "true or false"),
        ({"fleet_params": {"model": "b"}}, "cannot set model"),
        ({"fleet_api_key_env": "NOT_EXPORTED"}, "NOT_EXPORTED"),
        ({"fleet_api_key_env": "sk-hidden"}, "not the key itself"),
        ({"fleet_api_key": "sk-hidden"}, "not read from the inventory"),
    ],
)
def test_a_variable_that_would_measure_the_wrong_agent_is_refused(variables, message):
    with pytest.raises(InputError, match=message) as raised:
        profile_of(variables)
    assert "hidden" not in str(raised.value)


def test_no_other_key_is_ever_picked_up(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-someone-elses")
    assert profile_of({"fleet_endpoint": "http://a.example"})[1].authorization is None


def test_each_endpoint_serves_one_model_at_a_time():
    agents = [("x", "a"), ("x", "b"), ("y", "c"), ("x", "a")]
    assert turns(agents, lambda agent: agent, False) == [[("x", "a"), ("x", "a"), ("y", "c")], [("x", "b")]]
    assert len(turns(agents, lambda agent: agent, True)) == 1


@pytest.mark.parametrize(("budget", "agents", "shared"), [(None, 5, (5, 1)), (2, 5, (2, 1)), (16, 5, (5, 3))])
def test_the_budget_is_shared_equally_and_never_exceeded(budget, agents, shared):
    assert share(budget, agents) == shared
