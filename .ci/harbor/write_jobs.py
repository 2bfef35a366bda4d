"""Run WORK/tasks with the oracle, and with a shell agent and a command agent whose model is scripted."""

import json
import sys
from pathlib import Path

from fleet.engine.bench import bench
from fleet.engine.options import BenchOptions
from fleet.results.config import Selection, Settings
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.tasks import write_task


def reply(request):
    if request.json["messages"][-1]["role"] == "tool":
        return "Done."
    return Say(reasoning_content="Look first.", tool_calls=[{"name": "bash", "arguments": '{"command": "ls"}'}])


work = Path(sys.argv[1])
write_task(work / "tasks/needs-gpu", "[environment]\ngpus = 1")
hosts = {"model": {}, "cli": {"fleet_command": ["cat"]}}
(work / "hosts.json").write_text(json.dumps({"agents": {"vars": {"ansible_connection": "local"}, "hosts": hosts}}))
with ScriptedEndpoint(models=["good"], price=0.001) as server:
    server.script(reply)
    for agent, selection in (("oracle", Selection(local=1)), ("shell", Selection(inventory=str(work / "hosts.json")))):
        (run,) = bench(BenchOptions([work / "tasks"], selection, Settings(agent=agent), server.url, out=work / agent))
        errors = {row.id: row.error for row in run.rows if row.status == "error"}
        assert list(errors) == ["needs-gpu"], errors
        assert run.summary.passed == (3 if agent == "oracle" else 0)
