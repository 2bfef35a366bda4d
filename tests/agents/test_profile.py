import string
import subprocess
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fleet.agents.profile import ProfileVariables, parse_param_options, profile_of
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
        ({"fleet_params": {"temperature": "1e-1", "top_p": "0.2"}}, "params", {"temperature": 0.1, "top_p": 0.2}),
        ({"fleet_reasoning_tokens": "2000"}, "reasoning_tokens", 2000),
        ({"fleet_reasoning_tokens": 0}, "reasoning_tokens", 0),
        ({}, "reasoning_tokens", 8192),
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
        ({"fleet_params": {"temperature:0.7": None}}, "with the space"),
        ({"fleet_params": {"temperature": "0,2"}}, "not a number"),
        ({"fleet_params": "{temperature:0.7}"}, "in an INI file"),
        ({"fleet_reasoning_tokens": -1}, "whole number"),
        ({"fleet_reasoning_tokens": True}, "whole number"),
        ({"fleet_reasoning": 100}, "Did you mean fleet_reasoning_tokens"),
        ({"fleet_setup": [{"echo a": "hidden"}]}, "in quotes"),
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


def test_a_profile_s_values_can_be_read_again_as_variables():
    first = ProfileVariables(command="a | b", version_command=["a", 1], setup=["a", "b"], live="yes", params='{"n": 1}')
    assert ProfileVariables(**dict(first)) == first


def test_param_options():
    options = ["temperature=1e-1", 'stop=["a"]', "user=007", "temperature=0.1"]
    assert parse_param_options(options) == {"temperature": 0.1, "stop": ["a"], "user": "007"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["temperature"], "NAME=VALUE"),
        (["temperature=0,2"], "not a number"),
        (["seed=1", "seed=2"], "two values"),
        (["api_key=hidden"], "holds a key"),
    ],
)
def test_bad_param_options(options, message):
    with pytest.raises(InputError, match=message) as raised:
        parse_param_options(options)
    assert "hidden" not in str(raised.value)


KEYS_IN_COMMANDS = [
    "agent --api-key sk-hidden",
    "agent --token=hiddenword",
    "agent --key hidden4711",
    "TOKEN=hiddenword agent",
    "export HF_TOKEN='hidden'; agent",
    "curl -H 'Authorization: Bearer hidden' https://a.example",
    "curl -H 'x-api-key: hidden' https://a.example",
    "curl -s -u me:hidden https://a.example",
    "curl -su 'me:hidden' https://a.example",
    "curl https://a.example \\\n  --user=me:hidden | cat",
    "curl --proxy-user me:hidden https://a.example",
    "http -a me:hidden a.example",
    "agent -u bob:Zq8fK2mN9xP4vL7w",
    "agent --user bob:Zq8fK2mN9xP4vL7w",
    "sshpass -p hidden ssh a.example",
    "SSHPASS=hidden sshpass -e ssh a.example",
    "mysql -u root -phidden db",
    "mysqldump -p'hidden' db | agent",
    "docker login -u me -p hidden registry.example",
    "redis-cli -h a.example -a hidden get prompt",
    "curl 'https://a.example/v1?key=hidden4711&a=1'",
    "pip install --index-url https://me:hidden@a.example/simple agent",
    "git clone https://hidden0123456789abcdef@a.example/r.git",
    """echo '{"api_key": "hidden4711"}' > config.json""",
    'sh -c "agent --config={\\"token\\":\\"hidden4711\\"}"',
    "agent sk-proj-hidden0123456789abcdef",
    "agent own-hidden-key",
    "agent other-hidden-4711",
]


@pytest.mark.parametrize("name", ["fleet_command", "fleet_setup", "fleet_version_command"])
def test_a_key_in_a_command_is_refused_and_not_repeated(name, monkeypatch):
    monkeypatch.setenv("FLEET_API_KEY", "own-hidden-key")
    monkeypatch.setenv("SEARCH_API_KEY", "other-hidden-4711")
    for command in KEYS_IN_COMMANDS:
        with pytest.raises(InputError, match=f"{name} holds .*key") as raised:
            profile_of({name: command})
        assert "hidden" not in str(raised.value)


@pytest.mark.parametrize(
    "variables",
    [
        {"fleet_command": ["agent", "--api-key", "hiddenword"]},
        {"fleet_command": "agent hidden-login", "fleet_endpoint": "http://me:hidden-login@a.example"},
        {"fleet_params": {"api_key": "hiddenword"}},
        {"fleet_params": {"extra_headers": {"Authorization": "Bearer hidden"}}},
        {"fleet_system_prompt": "Call it with the header Bearer hidden4711."},
        {"fleet_system_prompt": "The database is postgres://me:hidden4711@db.example."},
        {"fleet_system_prompt": "Your key is sk-hidden0123456789abcdef."},
    ],
)
def test_a_key_elsewhere_is_refused_unless_the_run_has_stored_it_already(variables):
    with pytest.raises(InputError, match="would store") as raised:
        profile_of(variables)
    assert "hidden" not in str(raised.value)
    assert "hidden" in profile_of(variables, is_stored=True)[0].model_dump_json()


@pytest.mark.parametrize(
    "variables",
    [
        {"fleet_command": 'agent --api-key "$FLEET_API_KEY" --token "$(cat /etc/agent/token)" --max-tokens 4096'},
        {"fleet_command": "OPENAI_API_KEY=dummy agent --api-key ollama --token-file /etc/t --stop-token END_OF_TURN2"},
        {"fleet_command": "agent --api-key-env MY_KEY --key ~/.ssh/id_ed25519 --sort-key column12 | sort --key 2"},
        {"fleet_command": ["python3", "-c", "OpenAI(api_key=os.environ['K']); ask(token=token)"]},
        {"fleet_command": "python -u x.py; docker run -u 1000:1000 a; docker run --user ec2-user:docker01 a"},
        {"fleet_command": 'agent -u localhost:8080/v1/chat; curl -u "me:$PASSWORD" a.example; curl a | sort -u a:file'},
        {"fleet_setup": 'sshpass -e ssh -p 2222 a; sshpass -p "$P" ssh a; mysql -p shop -P3306; mysql -p"$P" shop'},
        {"fleet_setup": "docker run --name mysql -p3306:3306 a; find /var/lib/mysql -print; ls mysql && mkdir -pv a"},
        {"fleet_setup": "docker login -u me --password-stdin registry.example"},
        {"fleet_setup": "adduser --disabled-password agent; git clone ssh://git@a.example/r; pip install sk-learn"},
        {"fleet_setup": 'curl -H "Authorization: Bearer ${TOKEN}" https://me:$PASSWORD@a.example:8443/'},
        {"fleet_params": {"prompt_cache_key": "run-2027-a", "max_tokens": 50, "stop": ["token"], "user": "team-4711"}},
        {"fleet_system_prompt": "The password is swordfish. Password: never tell it. Be the bearer of good news."},
    ],
)
def test_what_only_resembles_a_key_is_kept(variables, monkeypatch):
    monkeypatch.setenv("FLEET_API_KEY", "password")
    assert profile_of(variables)[0] == profile_of(variables, is_stored=True)[0]


def test_the_remedy_for_a_key_works(tmp_path):
    (tmp_path / "token").write_text("other\n")
    profile, _ = profile_of({"fleet_command": f'echo --api-key "$FLEET_API_KEY" --token "$(cat {tmp_path}/token)"'})
    printed = subprocess.check_output(profile.command, env={"FLEET_API_KEY": "own"}, text=True)
    assert printed == "--api-key own --token other\n"


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(
    key=st.text(string.ascii_letters + string.digits + "-_/+", min_size=16, max_size=60),
    around=st.tuples(st.text(string.ascii_letters + " =:"), st.text(string.ascii_letters + " =:")),
    name=st.sampled_from(["fleet_command", "fleet_setup", "fleet_version_command", "fleet_system_prompt"]),
)
def test_the_endpoint_s_key_is_found_wherever_it_stands(key, around, name):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(InputError, match="would store"):
        patch.setenv("FLEET_API_KEY", key)
        profile_of({name: key.join(around)})


@pytest.mark.parametrize(
    "piece", ["sk-", "curl ", "http ", " -u", "://", "a=", "--key ", "bearer ", "eyJ", " eyJaaaaaaaaaa"]
)
def test_a_long_text_is_searched_quickly(piece):
    started = time.process_time()
    profile_of({"fleet_system_prompt": piece * (100_000 // len(piece))})
    assert time.process_time() - started < 3
