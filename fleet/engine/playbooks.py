"""`--before` and `--after`: the user's own playbooks, around the work of a session."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fleet.engine.session import Session
from fleet.errors import InputError
from fleet.results.config import Playbook


@contextmanager
def around_run(session: Session, playbooks: Sequence[Playbook]) -> Iterator[None]:
    """A host on which `--before` fails is not benchmarked. `--after` runs however the session ends."""
    if playbooks and (sandbox := next((host for host in session.hosts.values() if host.is_sandbox), None)):
        raise InputError(
            f"{sandbox.name} is a sandbox, whose reset would undo a playbook's work. Use fleet_setup for it instead."
        )

    targets = [host.target for host in session.hosts.values() if host.target]
    for playbook in playbooks:
        if playbook.when == "after" and targets:  # A mistake in it must not wait for the end of the run.
            session.ansible.check_playbook(Path(playbook.path), targets)

    def failures(when: str) -> Iterator[tuple[str, str]]:
        for playbook in playbooks:
            if playbook.when == when and targets:
                for host, why in session.ansible.run_playbook(Path(playbook.path), targets).items():
                    yield host, f"{host}: --{when} {Path(playbook.path).name} failed: {why}"

    try:
        for host, message in failures("before"):
            session.lose(host, message)
        yield
    finally:
        for _, message in failures("after"):
            session.say(message)
