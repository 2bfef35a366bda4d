import pytest

from fleet.agents.profile import profile_of
from fleet.errors import InputError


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
