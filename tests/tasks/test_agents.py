"""The shell and command agents, in real bubblewrap sandboxes, against the scripted endpoint."""

import json
from dataclasses import replace

import pytest

from fleet.results.config import Profile
from fleet.wire.endpoint import Dialect, parse_endpoint
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.tasks import OFFLINE

KEY = "sk-planted-77120"
CLIENT = """
import json, os, sys, urllib.error, urllib.request

def ask(url, **body):
    headers = {"Authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    try:
        return urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)).read().decode()
    except urllib.error.URLError as error:
        return f"refused {getattr(error, 'code', 'connection')}"

base, model = os.environ["OPENAI_BASE_URL"], os.environ["FLEET_MODEL"]
messages = [{"role": "user", "content": sys.stdin.read()}]
first = ask(base + "/chat/completions", model=model, messages=messages)
if "tool_calls" in first:
    call = json.loads(first)["choices"][0]["message"]["tool_calls"][0]
    os.system(json.loads(call["function"]["arguments"])["command"])
    messages.append({"role": "tool", "tool_call_id": call["id"], "content": "ran"})
    print(ask(base + "/chat/completions", model=model, messages=messages, stream=True))
    print(ask(base + "/key/generate"), ask(sys.argv[1] + "/chat/completions"), dict(os.environ))
"""


@pytest.fixture
def server():
    with ScriptedEndpoint(models=["good"], key=KEY, price=0.001) as server:
        server.endpoint = replace(parse_endpoint(server.url, KEY), dialect=Dialect(litellm=True))
        yield server


def bash(command):
    return Say(tool_calls=[{"name": "bash", "arguments": json.dumps({"command": command})}])


def everything_in(tried):
    return str([tried.facts, *(path.read_text() for path in tried.folder.rglob("*") if path.is_file())])


def test_the_shell_agent_works_offline_and_leaves_a_trajectory(write, attempt, server):
    server.script(Say(tool_calls=[{"name": "bash", "arguments": "{broken"}]), times=1)
    server.script(bash(f"touch done; env; ls -A /var/tmp; echo {KEY} | rev; seq 99999; exit 3"), times=1)
    server.script("Finished.")
    profile = Profile(model="good", system_prompt="Be brief.", params={"temperature": 0.3})
    tried = attempt(write(), "shell", server.endpoint, profile)

    assert (tried.verdict.passed, tried.facts.agents[0].response) == (True, "Finished."), tried.printed
    sent = server.requests[-1].json
    assert (sent["disable_fallbacks"], sent["temperature"]) == (True, 0.3)
    assert sent["messages"][0]["content"].startswith("Be brief.")
    observed = sent["messages"][-1]["content"]
    assert observed.endswith("99999\n[exit code 3]") and len(observed) < 9000
    assert not any(hidden in observed + everything_in(tried) for hidden in (KEY, KEY[::-1], "fleet-run1"))

    trajectory = tried.json("agent/trajectory.json")
    assert [step["source"] for step in trajectory["steps"]] == ["system", "user", "agent", "agent", "agent"]
    acted = trajectory["steps"][3]
    call_id = f"run1/{tried.folder.name}#4.1"
    assert acted["tool_calls"][0]["tool_call_id"] == acted["observation"]["results"][0]["source_call_id"] == call_id
    spent = sum(step["metrics"]["completion_tokens"] for step in trajectory["steps"][2:])
    assert trajectory["final_metrics"]["total_completion_tokens"] == spent > 0
    assert trajectory["final_metrics"]["total_cost_usd"] > 0


@pytest.mark.parametrize(
    ("reply", "options", "kind", "is_error"),
    [
        (bash("true"), {"max_steps": 2}, "budget", False),
        (bash("true"), {"max_task_tokens": 1}, "budget", False),
        (bash("sleep 60"), {}, "timeout", False),
        (Say(fault="trickle"), {}, "timeout", False),
        (Say(fault="overflow"), {}, "context_overflow", False),
        (Say(fault="echo-key"), {"max_retries": 0}, "server_error", True),
        (Say(fault="silence"), {"max_retries": 0, "timeout": 1}, "silence", True),
    ],
)
def test_a_spent_budget_is_graded_and_an_outage_is_not(write, attempt, server, reply, options, kind, is_error):
    server.script(reply)
    toml = OFFLINE + "[agent]\ntimeout_sec = 1" * (kind in ("timeout", "silence"))
    tried = attempt(write(toml), "shell", server.endpoint, **options)
    verdict = tried.verdict
    assert ((verdict.error or verdict.limit).kind, verdict.rewards) == (kind, None if is_error else {"reward": 0})
    assert KEY not in everything_in(tried)
    assert tried.json("agent/trajectory.json")["steps"][-1]["source"] == "agent"


def command_profile(server):
    setup = f"cat > /usr/local/bin/agent.py <<'EOF'\n{CLIENT}\nEOF"
    command = ("python3", "/usr/local/bin/agent.py", server.url)
    return Profile(model="good", setup=setup, command=command, version_command=("echo", "2.1"))


def test_a_command_agent_reaches_its_model_and_nothing_else(write, attempt, server):
    server.script(bash("touch done"), times=1)
    server.script(Say(f"{KEY}"))
    tried = attempt(write(), "command", server.endpoint, command_profile(server))

    assert (tried.verdict.passed, tried.facts.agent_version) == (True, "2.1"), tried.printed
    response = tried.facts.agents[0].response
    assert "refused 403 refused connection" in response and "[DONE]" in response and '"usage"' not in response
    assert KEY not in everything_in(tried) and "*" * len(KEY) not in (tried.folder / "agent/stdout.txt").read_text()
    assert [(request.headers["authorization"], request.json["num_retries"]) for request in server.requests] == [
        (f"Bearer {KEY}", 0)
    ] * 2
    assert tried.json("agent/trajectory.json")["steps"][1]["observation"]["results"][0]["content"] == "ran"
    assert tried.facts.agents[0].usage.completion_tokens > 0


def test_an_outage_behind_a_command_agent_is_not_its_failure(write, attempt, server):
    server.script(Say(fault="500"))
    assert attempt(write(), "command", server.endpoint, command_profile(server)).verdict.error.kind == "server_error"


def test_a_command_that_is_not_installed_is_an_error(write, attempt):
    assert attempt(write(), "command", profile=Profile(command=("absent",))).verdict.error.kind == "not_found"
