"""A few rounds of the fault campaign, and proof that its checks can fail."""

import signal
import subprocess
from functools import cache
from types import SimpleNamespace

import pytest

from tests.lab.campaign import checks
from tests.lab.campaign.kinds import KINDS
from tests.lab.campaign.plan import Plan, Strike
from tests.lab.campaign.rounds import play, run_undisturbed
from tests.lab.campaign.stage import staged
from tests.lab.control import Lab

pytestmark = pytest.mark.lab

ROUNDS = [
    Plan("sandboxes left dirty", "sandboxed command", (Strike("controller: kill -9", "cases", 0.5),)),
    Plan("the next run reaps", "text", (Strike("controller: kill -9", "cases", 0.2),), next_run=True),
    Plan("interrupted", "text", (Strike("controller: Ctrl-C", "cases", 0),)),
    Plan("no room", "text", (Strike("controller's disk full", "cases", 0),)),
    Plan(
        "connections left", "text", (Strike("Ansible worker killed", "cases", 0), Strike("endpoint: cut", "start", 0))
    ),
]


@cache
def undisturbed(kind):
    return run_undisturbed(Lab(), kind)


@pytest.mark.parametrize("plan", ROUNDS, ids=lambda plan: plan.name)
def test_a_round_loses_and_leaves_nothing(lab, plan):
    outcome = play(lab, plan, undisturbed(plan.kind))
    assert not outcome.problems, outcome.log
    assert outcome.landed


def test_the_checks_find_what_is_planted(lab, monkeypatch):
    monkeypatch.setattr(checks, "_LINGER_S", 0)
    sandbox = lab.api.nodes("pve").lxc(205).config
    description = sandbox.get().get("description", "")
    with staged(lab, KINDS["text"]) as stage:
        before, command = checks.Before(stage), stage.bench()
        command.ended.wait(120)
        result, rows = checks.result_of(stage.run_folder), undisturbed("text").verdicts
        assert not [*checks.same_rows(result, rows), *checks.ending(command, result, rows)]
        assert len(list(checks.asked_again(stage, checks.answered(stage), 0))) == len(rows)

        lab.run(200, "mkdir /var/tmp/fleet-planted; cat > /var/tmp/fleet-planted/file", input=stage.server.key)
        lab.run(206, "touch /srv/litter")
        sandbox.put(description="fleet-lease: planted")
        lab.api.nodes("pve").lxc(201).config.put(description="planted")
        with subprocess.Popen(["sh", "-c", "read line", stage.server.key], stdin=subprocess.PIPE):
            found = "\n".join([*before.leftovers(), *checks.leaks(stage)])
        lab.run(200, "rm -r /var/tmp/fleet-planted")
        lab.run(206, "rm /srv/litter")
        sandbox.put(description=description)
        lab.api.nodes("pve").lxc(201).config.put(delete="description")

    first, *others = result["results"]
    for changed in (others, [first, first, *others], [first | {"status": "failed"}, *others]):
        assert list(checks.same_rows(result | {"results": changed}, rows))
        assert list(checks.ending(command, result | {"results": changed}, rows))
    slow = SimpleNamespace(
        arguments=["bench"],
        output="Traceback",
        code=1,
        signal=signal.SIGINT,
        signalled_at=0,
        lines=[(6, "fleet resume")],
    )
    found += "\n".join([*checks.ending(slow, result, rows), *checks.interruption(slow, {"status": "incomplete"})])
    wanted = ("process is left", "fleet-planted is left", "litter is left", "205 is still leased", "change an agent")
    wanted += ("secret is in the command line", "fleet-planted/file", "traceback", "exited 1", "after 6.0 s")
    assert [words for words in wanted if words not in found] == []
