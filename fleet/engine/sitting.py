"""One agent sitting one suite: which of its requests are still open, and the rows that its replies make."""

import hashlib
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from agent_runner.http.outcome import LIMITS
from fleet.analysis.taxonomy import categorise
from fleet.files import write_atomic
from fleet.modalities.base import Modality
from fleet.results.config import Agent
from fleet.results.journal import Journal, is_outage
from fleet.results.row_buffer import RowBuffer
from fleet.results.rows import ROW_TYPES, Row, RowError
from fleet.sandbox.work import SandboxWork
from fleet.suite.model import Case
from fleet.wire.evidence import Ungraded
from fleet.wire.jobs import digest
from fleet.wire.reply import Reply
from fleet.wire.requests import CodeRequest, HttpRequest
from fleet.wire.telemetry import served_model, telemetry

Question = HttpRequest | CodeRequest

_GRADED_TOGETHER = 500


class _Unanswered(Ungraded):
    """A request has no final reply yet."""

    def __init__(self, replies: Sequence[Reply | None], otherwise: str, questions: dict[str, Question]) -> None:
        fault = next((reply.fault for reply in replies if reply and is_outage(reply)), None)
        super().__init__(fault.kind if fault else "not_run", fault.message if fault else otherwise)
        self.questions = questions


class Sitting:
    """An attempt is known by its place: cases in the suite's order, and each case's repeats side by side."""

    def __init__(self, agent: Agent, modality: Modality[Any], journal: Journal, folder: Path) -> None:
        self.agent = agent
        self.modality = modality
        self.journal = journal
        self.folder = folder
        self.places: Sequence[int] = ()
        """The attempts that are this agent's: all of them, unless the suite is sharded."""
        self.questions: dict[int, dict[str, Question]] = {}
        """What the grading of each attempt is waiting to hear."""
        self.served: set[str] = set()
        self.tool_cases = self.tool_calls = 0
        self._row_type = ROW_TYPES[modality.name]
        self.spool = RowBuffer(self._row_type, folder)
        self._repeats = modality.settings.repeats
        self._parts = [0] * len(modality.suite.cases)
        self._lock = threading.Lock()
        self._setup_count: int | None = None

    def case_at(self, place: int) -> Case:
        case: Case = self.modality.suite.cases[place // self._repeats]
        return case

    def attempt_at(self, place: int) -> int:
        return place % self._repeats + 1

    def key(self, place: int, part: int | str) -> str:
        return f"{self.agent.name}|{self.attempt_at(place)}|{part}|{self.case_at(place).id}"

    def keys(self, place: int) -> list[str]:
        parts = self._parts[place // self._repeats] or len(self._requests(place))
        return [self.key(place, part) for part in range(parts)]

    def setup_keys(self) -> list[str]:
        if self._setup_count is None:
            self._setup_count = len(self.modality.setup())
        return [f"{self.agent.name}|setup|{part}" for part in range(self._setup_count)]

    def open_requests(self, place: int) -> Iterator[tuple[str, HttpRequest | SandboxWork]]:
        for part, request in enumerate(self._requests(place)):
            key = self.key(place, part)
            if not self.journal.is_settled(key):
                yield key, request

    def _requests(self, place: int) -> Sequence[HttpRequest | SandboxWork]:
        requests = self.modality.requests(self.case_at(place))
        self._parts[place // self._repeats] = len(requests)
        return requests

    def is_answered(self, place: int) -> bool:
        return place in self.spool or all(map(self.journal.is_settled, self.keys(place)))

    def note(self, subject: str, body: Any) -> None:
        self.journal.note(f"{subject}|{self.agent.name}", body)

    def notes(self, subject: str) -> list[Any]:
        return self.journal.notes(f"{subject}|{self.agent.name}")

    def settle(self, places: Iterable[int], fresh: Mapping[str, Reply] | None = None, finally_: bool = False) -> None:
        """Give each attempt its row if it can be graded. If not, it gets an error row only `finally_`.

        `fresh` has replies that were journalled a moment ago, to save reading them back.
        """
        waiting = (place for place in places if place not in self.spool)
        with self._lock:
            while some := [_Evidence(self, place, fresh or {}) for place in islice(waiting, _GRADED_TOGETHER)]:
                self.modality.prepare_batch([evidence for evidence in some if evidence.is_sound])
                for evidence in some:
                    self._settle(evidence, finally_)

    def _settle(self, evidence: "_Evidence", finally_: bool) -> None:
        place = evidence.place
        self.questions.pop(place, None)
        try:
            fields = self._grade(place, evidence)
        except Ungraded as why:
            if isinstance(why, _Unanswered) and why.questions:
                self.questions[place] = why.questions
            if not finally_:
                return
            error = RowError(kind=why.kind, message=why.message)
            fields = {"status": "error", "passed": False, "reward": None, "error": error, **why.fields}
        self.spool.add(place, self._row(place, evidence.replies, fields))

    def doubted(self, place: int) -> list[str]:
        """Keys of replies that look sound but cannot be graded, such as an unreadable judge's."""
        evidence = _Evidence(self, place, {})
        try:
            self._grade(place, evidence)
        except _Unanswered as why:
            # An address in a reply may have expired, and then only asking anew can mend the download.
            downloads = (q for q in why.questions.values() if isinstance(q, HttpRequest) and q.model is None)
            return self.keys(place) if why.kind == "rejected" and any(downloads) else []
        except Ungraded as why:
            if why.kind == "check":  # The fault lies on this side, and grading again is all that can help.
                return []
            if why.kind == "setup":
                return self.setup_keys()
            return evidence.last_asked if why.kind in ("judge", "grader") else [*self.keys(place), *evidence.last_asked]
        return []

    def why_not_run(self) -> str:
        problems = self.notes("problem")
        return problems[-1] if problems and problems[-1] else "the run ended before this was asked"

    def _grade(self, place: int, evidence: "_Evidence") -> dict[str, Any]:
        evidence.require_replies()
        for reply in evidence.replies:
            if reply.fault and reply.fault.kind in LIMITS:
                kind = "timeout" if reply.fault.kind == "deadline" else reply.fault.kind
                error = RowError(kind=kind, message=reply.fault.message)
                return {"status": "failed", "passed": False, "reward": 0.0, "error": error}
        grade = self.modality.grade(self.case_at(place), evidence)
        return {
            "status": "passed" if grade.passed else "failed",
            "passed": grade.passed,
            "reward": grade.reward,
            "response": grade.response,
            "checks": grade.checks,
            "error": grade.limit,
            **grade.fields,
        }

    def _row(self, place: int, replies: Sequence[Reply], outcome: dict[str, Any]) -> Row:
        case, agent = self.case_at(place), self.agent
        fields = {
            "agent": agent.name,
            "host": agent.host,
            "model": agent.profile.model,
            "id": case.id,
            "attempt": self.attempt_at(place),
            "category": case.category,
            "priority": case.priority,
            "metadata": case.metadata,
            **self.modality.describe(case),
            **telemetry(replies),
            **outcome,
        }
        row = self._row_type.model_validate(fields)
        if row.status != "error":
            self.served.update(filter(None, map(served_model, replies)))
            self.tool_cases += bool(fields.get("tool_call"))
            self.tool_calls += bool(fields.get("tool_calls") or fields.get("tool_call_passed"))
        return row if row.passed else row.model_copy(update={"failure_category": categorise(row)})


class _Evidence:
    def __init__(self, sitting: Sitting, place: int, fresh: Mapping[str, Reply]) -> None:
        self.sitting = sitting
        self.place = place
        self.folder = sitting.folder
        self.last_asked: list[str] = []
        self._found = [fresh.get(key) or sitting.journal.get(key) for key in sitting.keys(place)]
        self.replies = [reply for reply in self._found if reply]
        self.is_sound = all(reply and not reply.fault for reply in self._found)

    def require_replies(self) -> None:
        if not self.is_sound:
            self._require(self._found, {})

    def setup_replies(self) -> Sequence[Reply]:
        replies = self._require([self.sitting.journal.get(key) for key in self.sitting.setup_keys()], {})
        for reply in replies:
            if reply.fault:
                raise Ungraded("setup", reply.fault.message)
        return replies

    def ask_setup(self, *requests: HttpRequest) -> Sequence[Reply]:
        return self.ask(*requests)

    def ask(self, *requests: Question) -> Sequence[Reply]:
        journal = self.sitting.journal
        self.last_asked = [self.sitting.key(self.place, digest(request)) for request in requests]
        asked = zip(self.last_asked, requests, strict=True)
        open_ones = {key: request for key, request in asked if not journal.is_settled(key)}
        replies = self._require([journal.get(key) for key in self.last_asked], open_ones)
        for request, reply in zip(requests, replies, strict=True):
            if reply.fault and isinstance(request, HttpRequest):  # A grader's limit is not the agent's failure.
                raise Ungraded("grader", f"{request.model or 'the endpoint'}: {reply.fault.message}")
        return replies

    def saved(self, reply: Reply) -> Path:
        path = self.sitting.journal.artifacts / reply.artifact.sha256 if reply.artifact else None
        if path is None or not path.is_file():
            raise Ungraded("evidence", "the saved reply is missing from the run folder", evidence_complete=False)
        return path

    def keep(self, content: bytes, suffix: str) -> str:
        path = self.sitting.journal.artifacts / (hashlib.sha256(content).hexdigest() + suffix)
        if not path.exists():
            write_atomic(path, content)
        return path.relative_to(self.folder).as_posix()

    def _require(self, found: Sequence[Reply | None], questions: dict[str, Question]) -> list[Reply]:
        sound = [reply for reply in found if reply and not is_outage(reply)]
        if len(sound) < len(found):
            raise _Unanswered(found, self.sitting.why_not_run(), questions)
        return sound
