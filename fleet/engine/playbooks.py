"""`--before` and `--after`: the user's own playbooks, around the work of a session."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fleet.cluster.hosts import Host
from fleet.core import Message
from fleet.engine.session import Session
from fleet.errors import InputError
from fleet.hosts.ansible import Ansible
from fleet.results.config import Playbook


def check_playbooks(ansible: Ansible, hosts: Collection[Host], playbooks: Sequence[Playbook]) -> None:
    """Raise `InputError` for a playbook that could not be run on these hosts. No host is touched."""
    for playbook in playbooks:
        if sandbox := next((host for host in hosts if host.is_sandbox), None):
            raise InputError(f"{sandbox.name} is a sandbox, whose reset would undo a playbook's work. Use fleet_setup.")
        if targets := [host.target for host in hosts if host.target]:
            ansible.check_playbook(Path(playbook.path), targets)


@contextmanager
def around_run(session: Session, playbooks: Sequence[Playbook]) -> Iterator[None]:
    """A host on which `--before` fails is not benchmarked. `--after` runs however the session ends."""
    check_playbooks(session.ansible, session.hosts.values(), playbooks)
    targets = [host.target for host in session.hosts.values() if host.target]

    def run(when: str, report: Callable[[str, str], None]) -> None:
        for path in (Path(playbook.path) for playbook in playbooks if playbook.when == when and targets):
            for host, failure in session.ansible.run_playbook(path, targets).items():
                report(host, f"{host}: --{when} {path.name} failed: {failure.cause}")
                if failure.output:
                    session.listen(Message(f"{host}: {failure.output}"))

    try:
        run("before", session.lose)
        yield
    finally:
        run("after", lambda host, message: session.say(message))
