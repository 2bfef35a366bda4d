"""What every kind of run does to begin: start Ansible, wait for the endpoint, connect, and tidy up after the dead."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fleet.cluster.discovery import Host
from fleet.engine.ledger import reap
from fleet.engine.locks import take_turn_on
from fleet.engine.needs import Needs
from fleet.engine.options import Listener
from fleet.engine.site import Site
from fleet.hosts.ansible import Ansible
from fleet.results.config import Selection


def start_ansible(selection: Selection) -> Ansible:
    inventory = Path(selection.inventory) if selection.inventory else None
    return Ansible(inventory, selection.hosts, selection.user, selection.private_key)


@contextmanager
def open_site(
    ansible: Ansible,
    selection: Selection,
    hosts: Sequence[Host],
    all_needs: Sequence[Needs],
    listen: Listener,
    also: Collection[str] = (),
) -> Iterator[Site]:
    """`also` names hosts to connect to although no agent has work for them."""
    site = Site(ansible, selection, hosts, listen)
    with take_turn_on(filter(None, (needs.turn[0] for needs in all_needs)), listen):
        try:
            needed = {needs.member.agent.host for needs in all_needs if needs.host}
            site.connect({*needed, *also}, any(needs.sandbox for needs in all_needs))
            reap(site)
            yield site
        finally:
            site.stop.set()
            site.close()
