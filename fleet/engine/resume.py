"""Finishing a stored run: its plan, minus its journals."""

import os
from collections.abc import Sequence
from pathlib import Path

from fleet.cluster.discovery import Host, find_hosts
from fleet.engine.agents import Member, members_of
from fleet.engine.book import Book, open_book, write_config
from fleet.engine.conduct import Part, conduct, sit
from fleet.engine.ledger import claim, is_claimed, recover_sandboxes, salvage, traceable
from fleet.engine.needs import Needs, needs_of
from fleet.engine.options import Listener, Message, unheard
from fleet.engine.readiness import Readiness
from fleet.engine.session import open_site, start_ansible
from fleet.engine.site import Site
from fleet.engine.threads import each
from fleet.errors import HostLost, InputError
from fleet.hosts.ansible import Ansible
from fleet.hosts.session_folder import remove_dead_sessions
from fleet.results.config import RunConfig
from fleet.results.manifest import MANIFEST, check_manifest
from fleet.results.stored import CONFIG, RESULTS, Run, load, load_config, locate
from fleet.wire.endpoint import parse_endpoint


def resume(run: str | Path, out: Path = RESULTS, endpoint: str | None = None, on_event: Listener | None = None) -> Run:
    """`endpoint` is needed only for a URL that holds credentials, since those are not stored."""
    listen = on_event or unheard
    folder = locate(run, out)
    config = load_config(folder)
    if (folder / MANIFEST).exists():
        # A controller that died while resuming leaves journals that have outgrown their hashes.
        interrupted = is_claimed(config.run_id)
        if problems := check_manifest(folder, (CONFIG, "suite/") if interrupted else (CONFIG, "suite/", "hosts/")):
            raise InputError(f"{folder} cannot be resumed: {problems[0]}. Restore it, or start a new run.")
        if (
            not interrupted
            and not check_manifest(folder, ("../",))
            and (done := load(folder)).summary.status == "complete"
        ):
            remove_dead_sessions()  # Its controller may have been killed on its way out.
            listen(Message("That run is complete already."))
            return done
    with start_ansible(config.selection) as ansible, open_book(folder, ansible.scratch) as book:
        hosts, all_needs = recall(ansible, book, endpoint)
        with claim(config.run_id) as held, open_site(ansible, config.selection, hosts, all_needs, listen) as site:
            held.expect(site, folder)
            ready = Readiness(site, config.settings, config.run_id)
            by_agent: dict[str, Needs] = {}

            def work(group: Sequence[Part]) -> None:
                _reattach(site, book)
                recover_sandboxes(site, held, book, site.stop)
                book.reopen_errors()
                book.grade_journals()
                by_agent.update(_check(ready, book, all_needs))
                sit(site, ready, group)

            return conduct(site, ready, [[Part(book, held, by_agent)]], work)[0]


def recall(ansible: Ansible, book: Book, endpoint: str | None) -> tuple[list[Host], list[Needs]]:
    """The run's agents as the inventory has them today. Refused if any has changed."""
    config = book.config
    stored = {agent.name: agent for agent in config.agents}
    found = {host.name: host for host in find_hosts(config.selection, ansible.inventory())}
    hosts, all_needs = [], []
    for name in book.journals:
        if name not in found:
            raise InputError(f"The run's host {name} is no longer in the inventory. Put it back, or start a new run.")
        hosts.append(found[name])
        for member in _members(found[name], config, endpoint):
            then = stored.get(member.agent.name)
            if then and then.profile.model and member.agent.profile.model is None:
                member = member.with_model(then.profile.model)
            if then != member.agent:
                now = member.agent
                changed = [f"fleet_{n}" for n, value in now.profile if then and getattr(then.profile, n) != value]
                raise InputError(
                    f"{now.name} has changed since the run began ({', '.join(changed) or 'its VMID'}), and one run "
                    f"cannot mix two configurations. Undo the change ({book.folder / CONFIG} has the old one), "
                    "or start a new run."
                )
            all_needs.append(needs_of(member, book.suite, config.settings, ansible.scratch, found[name].is_sandbox))
    return hosts, all_needs


def _members(host: Host, config: RunConfig, endpoint: str | None) -> list[Member]:
    overrides = config.overrides
    stored = next(agent.profile.endpoint for agent in config.agents if agent.host == host.name)
    if endpoint is None and (overrides.endpoint or not host.vars.get("fleet_endpoint")):
        exported = os.environ.get("FLEET_ENDPOINT")
        same = exported and stored and parse_endpoint(exported).url == stored
        endpoint = exported if same or (not overrides.endpoint and exported) else stored
    return members_of([host], endpoint, overrides.models, overrides.variables)


def _reattach(site: Site, book: Book) -> None:
    def follow(host: str) -> None:
        try:
            salvage(site.runner(book.config.run_id, host), book.journals[host], site.stop)
        except HostLost as error:
            site.lose(host, str(error))

    site.say("Collecting what the runners have finished, and waiting for any that are still at work.")
    each(follow, traceable(site), site.stop)


def _check(ready: Readiness, book: Book, all_needs: Sequence[Needs]) -> dict[str, Needs]:
    """Check the agents that have work left, and that the same models still stand behind their names."""
    sittings = {sitting.agent.name: sitting for sitting in book.sittings}
    unfinished = {name for name, sitting in sittings.items() if sitting.spool.tally.rows < len(sitting.places)}
    wanted = [n for n in all_needs if n.member.agent.name in unfinished or (unfinished and book.config.settings.shard)]
    checked = {needs.member.agent.name: needs for needs in ready.check(wanted)}
    for name, needs in checked.items():
        warmed, before = ready.warmed(needs, needs.warm_up), sittings[name].served
        if warmed and warmed.served and before and warmed.served not in before:
            raise InputError(
                f"{name}'s model was served by {', '.join(sorted(before))}, and is now {warmed.served}. "
                "One run cannot mix the two: change it back, or start a new run."
            )
    agents = tuple(checked[a.name].member.agent if a.name in checked else a for a in book.config.agents)
    if agents != book.config.agents:  # The endpoint was down when the run began, so its only model was not known.
        book.config = book.config.model_copy(update={"agents": agents})
        (book.folder / MANIFEST).unlink(missing_ok=True)
        write_config(book.folder, book.config)
        book.sittings = book.sit()
        book.grade_journals()
    return checked
