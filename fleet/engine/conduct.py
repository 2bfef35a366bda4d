"""Taking runs from their first case to their sealed results: turns, waves, grading's questions and clean-up."""

import shlex
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, zip_longest

from fleet.engine.book import Book
from fleet.engine.closing import seal, write_results
from fleet.engine.ledger import Claim
from fleet.engine.needs import Needs, share, turns
from fleet.engine.readiness import Readiness
from fleet.engine.site import Site
from fleet.engine.stint import Stints
from fleet.engine.threads import each, see_through
from fleet.errors import Interrupted, OutageError
from fleet.results.cleanup import Cleanup, HostCleanup
from fleet.results.stored import Run
from fleet.results.writing import write_latest
from fleet.wire.requests import CodeRequest, HttpRequest

BLOCKS = 6
_ERRORS_BEFORE_PROBE = 3


@dataclass(frozen=True)
class Part:
    """One run's part in a session."""

    book: Book
    claim: Claim
    needs: Mapping[str, Needs]
    """By agent. One that is left out has nothing more to do."""


def resume_command(books: Sequence[Book]) -> str:
    return shlex.join(["fleet", "resume", *(str(book.folder) for book in books)])


def conduct(
    site: Site, ready: Readiness, groups: Sequence[Sequence[Part]], work: Callable[[Sequence[Part]], None]
) -> list[Run]:
    """Do each group's `work`, then finish its runs. Whatever goes wrong, every run is left saved and resumable."""
    runs: list[Run] = []
    failure: BaseException | None = None

    def interrupt(hint: str) -> None:
        nonlocal failure
        if isinstance(failure, Interrupted):
            raise Interrupted(f"Interrupted again, so the cleaning up was left undone. {hint}")
        site.stop.set()
        site.say(f"Stopping. {hint}")
        failure = Interrupted(f"Interrupted; what was obtained is saved. {hint}")

    for number, group in enumerate(groups):
        hint = f"Finish it with: {resume_command([part.book for later in groups[number:] for part in later])}"
        ready.run_id = group[0].book.config.run_id
        try:
            if failure is None:
                work(group)
        except (KeyboardInterrupt, Interrupted):
            interrupt(hint)
        except OSError as error:
            site.stop.set()
            failure = _disk_trouble(error, hint)
        except Exception as error:
            site.stop.set()
            failure = error
        try:
            runs += see_through(partial(_finish, site, group, group is groups[-1]), partial(interrupt, hint))
        except OSError as error:
            raise _disk_trouble(error, hint) from None
    if failure:
        raise failure
    return runs


def _disk_trouble(error: OSError, hint: str) -> OutageError:
    return OutageError(f"Cannot write {error.filename or 'the results'}: {error.strerror}. Mend that. {hint}")


def _finish(site: Site, group: Sequence[Part], last: bool) -> list[Run]:
    """Hosts are cleaned while results are written. Sandboxes' resets are shared by the runs that they served."""

    def clean() -> list[list[HostCleanup]]:
        reports = [site.clean(part.book.config.run_id) for part in group]
        if last:
            site.close()
        return reports

    for part in group:
        journal = next(iter(part.book.journals.values()))
        for reset in site.resets[site.resets_recorded :]:
            times = reset.model_dump(include={"started", "ended"})
            journal.note("wave", {"kind": "reset", "lane": reset.sandbox, "label": reset.purpose, **times})
    with ThreadPoolExecutor(1) as background:
        cleaning = background.submit(clean)
        runs = [write_results(part.book) for part in group]
        for run in runs:
            write_latest(run.folder, run.summary)
    resets, site.resets_recorded = site.resets[site.resets_recorded :], len(site.resets)
    untidy = site.untidy_sandboxes() if last else {}
    for part, reports in zip(group, cleaning.result(), strict=True):
        seal(part.book, Cleanup(hosts=tuple(reports), resets=tuple(resets)))
        part.claim.settle(reports, site.sandboxes, untidy)
        for report in reports:
            if report.left:
                site.say(f"Left on {report.host}, for `fleet resume` or the next run there: {', '.join(report.left)}")
    for vmid, why in untidy.items():
        site.say(f"Sandbox {vmid} is left for `fleet resume` or the next run that uses it: {why}")
    return runs


def sit(site: Site, ready: Readiness, group: Sequence[Part], cases: bool = True) -> None:
    """The runs of a group are the arms of an experiment: they alternate in blocks (ABBA), so drift hits them alike."""
    arms = [_stints(site, ready, part) for part in group]
    book = group[0].book
    blocks = min(BLOCKS if len(group) > 1 else 1, len(book.suite.cases))
    cuts = [len(book.suite.cases) * block // blocks * book.config.settings.repeats for block in range(blocks + 1)]
    for block, (start, end) in enumerate(pairwise(cuts) if cases else ()):
        for arm in arms[:: -1 if block % 2 else 1]:
            _ask_cases(site, ready, arm, range(start, end))
            _ask_graders(site, ready, arm, {None})  # An image's address may not last.
    everyone = [stints for arm in arms for stints in arm]
    while not site.stop.is_set():
        models = {q.model for s in everyone for _, q in s.questions(HttpRequest).values() if isinstance(q, HttpRequest)}
        coders = [stints for stints in everyone if stints.questions(CodeRequest)]
        if not (models or coders):
            break
        _ask_graders(site, ready, everyone, models)
        if coders:
            each(Stints.run_code, coders, site.stop, site.pool.size)


def _stints(site: Site, ready: Readiness, part: Part) -> list[Stints]:
    sittings = [sitting for sitting in part.book.sittings if sitting.agent.name in part.needs]
    for sitting in sittings:
        if sitting.notes("problem"):
            sitting.note("problem", None)
    return [Stints(site, ready, part.book, sitting, part.needs[sitting.agent.name]) for sitting in sittings]


def _able(ready: Readiness, arm: Sequence[Stints]) -> list[Stints]:
    for stints in arm:
        if problem := ready.problem(stints.needs):
            stints.halt(problem)
    return [stints for stints in arm if not stints.halted]


def _ask_cases(site: Site, ready: Readiness, arm: Sequence[Stints], within: range) -> None:
    """In a sharded run, go round again for as long as hosts are lost and others are left to take their cases."""
    while (able := _able(ready, arm)) and not site.stop.is_set():
        book = able[0].book
        book.deal([stints.sitting for stints in able])
        work = {stints: places for stints in able if (places := stints.open_places(within))}
        for stints in arm:
            stints.show()
        for turn in turns(work, lambda stints: stints.needs.turn, book.config.settings.mix_models):
            if not site.stop.is_set():
                _take_turn(site, ready, {stints: work[stints] for stints in turn})
        if not book.config.settings.shard or len(_able(ready, arm)) == len(able):
            return


def _take_turn(site: Site, ready: Readiness, work: Mapping[Stints, Sequence[int]]) -> None:
    first = next(iter(work))
    for needs, started, ended in ready.warm([stints.needs for stints in work]):
        first.note_wave("warm-up", needs.member.agent.host, needs.member.agent.profile.model or "", started, ended)
    able = _able(ready, list(work))
    if not able:
        return
    budget = first.book.config.settings.concurrency
    trials = first.needs.way == "trials"
    at_once, each_has = (min(budget or site.pool.size, site.pool.size), 1) if trials else share(budget, len(able))
    if all(stints.needs.way == "sandboxed command" for stints in able):
        at_once = min(at_once, site.pool.size)
    for stints in able:
        stints.sitting.note("concurrency", at_once * each_has)
        if warmed := ready.warmed(stints.needs, stints.needs.warm_up):
            stints.sitting.note(
                "warm-up", {"served": warmed.served, "wall_s": warmed.reply.wall_s, "notes": warmed.notes}
            )
    if trials:
        _run_trials(site, ready, {stints: work[stints] for stints in able}, at_once)
    else:
        each(lambda stints: stints.ask(work[stints], each_has), able, site.stop, at_once)


def _run_trials(site: Site, ready: Readiness, work: Mapping[Stints, Sequence[int]], at_once: int) -> None:
    errors, probing = dict.fromkeys(work, 0), threading.Lock()

    def run(trial: tuple[Stints, int]) -> None:
        stints, place = trial
        if not _able(ready, [stints]):
            return
        stints.run_trial(place)
        with probing:
            errors[stints] = 0 if place in stints.sitting.spool else errors[stints] + 1
            if errors[stints] == _ERRORS_BEFORE_PROBE and not site.stop.is_set():
                errors[stints] = 0
                ready.warm([stints.needs], again=True)

    rounds = zip_longest(*([(stints, place) for place in places] for stints, places in work.items()))
    each(run, [trial for trials in rounds for trial in trials if trial], site.stop, at_once)


def _ask_graders(site: Site, ready: Readiness, everyone: Sequence[Stints], models: set[str | None]) -> None:
    for model in sorted(models, key=lambda model: model or ""):
        askers = [
            s for s in everyone if any(getattr(q, "model", "") == model for _, q in s.questions(HttpRequest).values())
        ]
        if askers:
            at_once, each_has = share(askers[0].book.config.settings.concurrency, len(askers))
            each(partial(Stints.ask_grader, model=model, concurrency=each_has), askers, site.stop, at_once)
            if model:
                ready.cooled()
