"""A command agent's time in a real sandbox: its own work counts, and waiting for the endpoint does not."""

import pytest

from fleet.results.config import Profile
from fleet.wire.endpoint import parse_endpoint
from tests.support.endpoint import ScriptedEndpoint
from tests.support.tasks import OFFLINE

ASK = (
    "import os, urllib.request as u; "
    'u.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", b\'{"model": "good"}\').read()'
)


@pytest.mark.parametrize(("delay", "then", "limit"), [(3.5, "true", None), (0, "sleep 60", "timeout")])
def test_only_the_agent_s_own_time_counts(write, attempt, delay, then, limit):
    profile = Profile(model="good", command=("sh", "-c", f'python3 -c "$0" && {then} && touch done', ASK))
    with ScriptedEndpoint(models=["good"], delay=delay) as server:
        task = write(OFFLINE + "[agent]\ntimeout_sec = 3")
        tried = attempt(task, "command", parse_endpoint(server.url), profile)
    assert (tried.verdict.passed, tried.verdict.limit and tried.verdict.limit.kind) == (not limit, limit), tried.printed
