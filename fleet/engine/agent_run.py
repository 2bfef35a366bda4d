"""One agent's attempts at one suite, and their grades. Only the engine's thread uses it."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

from fleet.analysis.taxonomy import categorise
from fleet.core import AgentDriver, Attempt, Modality, Request
from fleet.engine.concurrency import Intervals
from fleet.engine.grading import JournalEvidence, Question, Unanswered, grade_attempt, keys_to_retry, setup_key
from fleet.results.journal import Journal
from fleet.results.row_buffer import RowBuffer, RowFile
from fleet.results.rows import ROW_TYPES, Row, RowError
from fleet.wire.evidence import Ungraded
from fleet.wire.reply import Reply
from fleet.wire.requests import HttpRequest
from fleet.wire.telemetry import request_notes, served_model, telemetry

_GRADED_TOGETHER = 500


class AgentRun:
    """Attempts are known by their index: cases in the suite's order, with each case's repeats together."""

    def __init__(
        self, driver: AgentDriver, modality: Modality[Any], journal: Journal, folder: Path, row_file: RowFile
    ) -> None:
        self.driver = driver
        self.agent = driver.agent
        self.modality = modality
        self.journal = journal
        self._folder = folder
        self._repeats = modality.settings.repeats
        self._row_type = ROW_TYPES[modality.name]
        self._request_counts = [0] * len(modality.suite.cases)

        self.assigned: Sequence[int] = range(len(modality.suite.cases) * self._repeats)
        """The attempts that are this agent's: all of them, unless the suite is sharded."""
        self.rows = RowBuffer(self._row_type, row_file)
        self.questions: dict[int, dict[str, Question]] = {}
        """For each attempt that cannot be graded yet, the requests that grading is waiting for."""
        self.served_models: set[str] = set()
        self.request_notes: dict[str, None] = {}
        self.in_flight = Intervals()

        # What has happened in this session. An outage is not tried again before the next one.
        self.asked: set[int] = set()
        self.asked_questions: set[str] = set()
        self.answered = 0
        self.lost_sandboxes: Counter[int | None] = Counter()
        """By the attempt whose trial lost them, and under None for batches."""
        self.prepared = False
        self.stopped = False

    def attempt(self, index: int) -> Attempt:
        case, earlier = divmod(index, self._repeats)
        return Attempt(self.agent.name, self.modality.suite.cases[case], earlier + 1)

    def note(self, subject: str, body: Any) -> None:
        self.journal.note(f"{subject}|{self.agent.name}", body)

    def notes(self, subject: str) -> list[Any]:
        return self.journal.notes(f"{subject}|{self.agent.name}")

    def last_note(self, subject: str) -> Any:
        return next(reversed(self.notes(subject)), None)

    def note_wave(self, kind: str, lane: str, label: str, started: float, ended: float) -> None:
        """Add a bar to the report's timeline."""
        self.journal.note("wave", {"kind": kind, "lane": lane, "label": label, "started": started, "ended": ended})

    def stop(self, why: str) -> None:
        """Ask the agent nothing more in this session."""
        if not self.stopped:
            self.stopped = True
            self.note("problem", why)

    def unasked(self) -> list[int]:
        return [] if self.stopped else [index for index in self.assigned if index not in self.asked]

    def is_answered(self, index: int) -> bool:
        return index in self.rows or all(map(self.journal.is_final, self._keys(self.attempt(index), index)))

    def open_setup(self) -> Iterator[tuple[str, HttpRequest]]:
        """The set-up requests that have no final reply, with their keys."""
        if not all(map(self.journal.is_final, self._setup_keys)):
            for key, request in zip(self._setup_keys, self.modality.setup(), strict=True):
                if not self.journal.is_final(key):
                    yield key, request

    def open_requests(self, index: int) -> Iterator[tuple[str, Request]]:
        """An attempt's requests that have no final reply, with their keys."""
        attempt = self.attempt(index)
        for part, request in enumerate(self._requests(attempt, index)):
            if not self.journal.is_final(key := attempt.key(part)):
                yield key, request

    def open_questions(self) -> Iterator[tuple[int, str, Question]]:
        """(attempt, key, request) for what grading is waiting for, and has not been asked in this session."""
        for index, questions in self.questions.items():
            for key, question in questions.items():
                if key not in self.asked_questions:
                    yield index, key, question

    def grade(
        self,
        attempts: Iterable[int],
        at_hand: Mapping[str, Reply] | None = None,
        cancel: threading.Event | None = None,
        final: bool = False,
    ) -> None:
        """Give each attempt its row, if it can be graded. If it cannot, it gets an error row only when `final`."""
        waiting = (index for index in attempts if index not in self.rows)
        while batch := [(index, self._evidence(index, at_hand or {})) for index in islice(waiting, _GRADED_TOGETHER)]:
            self.modality.prepare_batch([evidence for _, evidence in batch if evidence.is_valid])
            for index, evidence in batch:
                if cancel and cancel.is_set():
                    return
                self._grade(index, evidence, final)

    def grade_journal(self) -> None:
        """Take up the work of earlier sessions."""
        self.grade(self.assigned)
        self.asked = set(filter(self.is_answered, self.assigned))
        self.answered = len(self.asked)

    def void_ungradable_replies(self) -> None:
        """Have the replies asked for again that led to error rows although they look valid."""
        keys = [key for index in self.assigned for key in keys_to_retry(self.modality, self._evidence(index, {}))]
        if keys:
            self.journal.void(dict.fromkeys(keys))

    @cached_property
    def _setup_keys(self) -> list[str]:
        return [setup_key(self.agent.name, part) for part in range(len(self.modality.setup()))]

    def _requests(self, attempt: Attempt, index: int) -> Sequence[Request]:
        requests = self.modality.requests(attempt.case)
        self._request_counts[index // self._repeats] = len(requests)
        return requests

    def _keys(self, attempt: Attempt, index: int) -> list[str]:
        count = self._request_counts[index // self._repeats] or len(self._requests(attempt, index))
        return [attempt.key(part) for part in range(count)]

    def _evidence(self, index: int, at_hand: Mapping[str, Reply]) -> JournalEvidence:
        attempt = self.attempt(index)
        keys = self._keys(attempt, index)
        return JournalEvidence(attempt, keys, self._setup_keys, self.journal, self._folder, at_hand)

    def _grade(self, index: int, evidence: JournalEvidence, final: bool) -> None:
        self.questions.pop(index, None)
        try:
            verdict = grade_attempt(self.modality, evidence)
        except Ungraded as why:
            if isinstance(why, Unanswered) and why.questions:
                self.questions[index] = why.questions
            if not final:
                return
            message = why.message or self.last_note("problem") or "the run ended before this was asked"
            error = RowError(kind=why.kind, message=message)
            verdict = {"status": "error", "passed": False, "reward": None, "error": error, **why.fields}
        row = self._row(evidence.attempt, evidence.replies, verdict)
        self.rows.add(index, row)
        for reply in evidence.replies:
            self.in_flight.add(reply)
            if row.status != "error":
                self.served_models.update(filter(None, [served_model(reply)]))
                self.request_notes.update(dict.fromkeys(request_notes(reply)))

    def _row(self, attempt: Attempt, replies: Sequence[Reply], verdict: Mapping[str, Any]) -> Row:
        case = attempt.case
        fields = {
            "agent": attempt.agent,
            "host": self.agent.host,
            "model": self.driver.model,
            "id": case.id,
            "attempt": attempt.number,
            "category": case.category,
            "priority": case.priority,
            "metadata": case.metadata,
            **self.modality.describe(case),
            **telemetry(replies),
            **verdict,
        }
        row = self._row_type.model_validate(fields)
        return row if row.passed else row.model_copy(update={"failure_category": categorise(row)})
