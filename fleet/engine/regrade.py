"""Grading a run's journals again, into a new run, without asking any agent."""

import shutil
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from fleet import __version__
from fleet.engine.agents import Member
from fleet.engine.book import Book, frozen_suite, new_identity, write_config
from fleet.engine.closing import seal, write_results
from fleet.engine.conduct import Part, conduct, sit
from fleet.engine.ledger import claim
from fleet.engine.locks import hold
from fleet.engine.needs import Needs
from fleet.engine.options import Listener, unheard
from fleet.engine.plan import pin
from fleet.engine.readiness import Readiness
from fleet.engine.resume import recall
from fleet.engine.session import open_site, start_ansible
from fleet.errors import InputError
from fleet.modalities import load_suite, modality_for
from fleet.record import Record
from fleet.results.cleanup import Cleanup
from fleet.results.config import RunConfig
from fleet.results.manifest import check_manifest
from fleet.results.rows import Status
from fleet.results.stored import RESULTS, Run, load, load_config
from fleet.results.writing import new_run_folder, write_latest
from fleet.suite.freeze import freeze
from fleet.suite.model import Suite
from fleet.wire.jobs import digest
from fleet.wire.requests import HttpRequest


class Drift(Record):
    """A row whose verdict changed, although its answer did not."""

    agent: str
    id: str
    attempt: int
    before: Status
    after: Status
    reward_before: float | None
    reward_after: float | None


@dataclass(frozen=True)
class Regraded:
    run: Run
    original: Run
    drift: Sequence[Drift]


def regrade(
    run: str | Path,
    suite: str | Path | None = None,
    out: Path = RESULTS,
    label: str | None = None,
    endpoint: str | None = None,
    on_event: Listener | None = None,
) -> Regraded:
    """With `suite`, by its checks. Only a judge or a test that has changed is asked or run again."""
    original = load(run, out)
    if problems := check_manifest(original.folder, ("config.json", "suite/", "hosts/", "jobs/")):
        raise InputError(
            f"{original.folder} cannot be graded again: {problems[0]}. `fleet verify` lists all such faults."
        )
    old = load_config(original.folder)
    frozen = frozen_suite(original.folder, old)
    checks = load_suite(suite) if suite else frozen
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if checks.sha256 != frozen.sha256:
            _refuse_other_questions(old, frozen, checks, scratch)
        changes = {"suite": checks.path.name, "suite_sha256": checks.sha256, "regraded_from": old.run_id}
        config = old.model_copy(
            update={**new_identity(), **changes, "label": label, "command_id": None, "fleet_version": __version__}
        )
        folder = new_run_folder(out, checks.path, datetime.fromisoformat(config.timestamp))
        stack.enter_context(hold(folder))
        try:
            for name in ("hosts", "jobs"):
                if (original.folder / name).is_dir():
                    shutil.copytree(original.folder / name, folder / name)
            freeze(checks, folder / "suite")
            write_config(folder, config)
            book = stack.enter_context(closing(Book(folder, config, checks, scratch)))
            book.grade_journals()
            result = _ask_graders(book, endpoint, on_event or unheard)
        except InputError:
            shutil.rmtree(folder)
            raise
    return Regraded(result, original, _drift(original, result))


def _refuse_other_questions(config: RunConfig, old: Suite[Any], new: Suite[Any], scratch: Path) -> None:
    """An answer can be graded only against the question that it answered."""
    remedy = "Regrading can change checks only; run `fleet bench` for new questions."
    if new.modality != old.modality or new.modality == "task":
        raise InputError(f"{new.path} is not the suite that was run, and its trials or requests differ. {remedy}")
    profile, before = config.agents[0].profile, {case.id: case for case in old.cases}
    then, now = (modality_for(suite)(suite, profile, config.settings, scratch) for suite in (old, new))

    def asked(requests: Sequence[Any]) -> list[str]:
        return [digest(request) for request in requests]

    if asked(then.setup()) != asked(now.setup()):
        raise InputError(f"{new.path} has another corpus than the run had. {remedy}")
    for case in new.cases:
        if case.id not in before or asked(then.requests(before[case.id])) != asked(now.requests(case)):
            raise InputError(f"{new.path}: case {case.id} asks what the run never asked. {remedy}")


def _ask_graders(book: Book, endpoint: str | None, listen: Listener) -> Run:
    config = book.config
    questions = [q for sitting in book.sittings for asked in sitting.questions.values() for q in asked.values()]
    if not questions:
        run = write_results(book)
        seal(book, Cleanup())
        write_latest(run.folder, run.summary)
        return run
    selection = pin(config.selection)
    with start_ansible(selection) as ansible:
        if any(isinstance(question, HttpRequest) for question in questions):
            hosts, all_needs = recall(ansible, book, endpoint)
        else:
            hosts, all_needs = [], [_for_code(book, Member(agent, None)) for agent in config.agents]
        all_needs = [replace(needs, way="grading only", warm_up=None) for needs in all_needs]
        also = [host.name for host in hosts]
        with claim(config.run_id) as held, open_site(ansible, selection, hosts, all_needs, listen, also) as site:
            held.expect(site, book.folder)
            ready = Readiness(site, config.settings, config.run_id)
            by_agent: dict[str, Needs] = {}

            def work(group: Sequence[Part]) -> None:
                by_agent.update({needs.member.agent.name: needs for needs in ready.check(all_needs)})
                sit(site, ready, group, cases=False)

            return conduct(site, ready, [[Part(book, held, by_agent)]], work)[0]


def _for_code(book: Book, member: Member) -> Needs:
    return Needs(member, book.config.modality, "grading only", None, (), book.sittings[0].modality.languages())


def _drift(original: Run, regraded: Run) -> list[Drift]:
    before = {(row.agent, row.id, row.attempt): (row.status, row.reward) for row in original.rows}
    return [
        Drift(
            agent=r.agent,
            id=r.id,
            attempt=r.attempt,
            before=was[0],
            after=r.status,
            reward_before=was[1],
            reward_after=r.reward,
        )
        for r in regraded.rows
        if (was := before.get((r.agent, r.id, r.attempt))) and was != (r.status, r.reward)
    ]
