"""Retrieval: an agent embeds a corpus once, then each case's query."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar

import numpy as np
from pydantic import AliasChoices, BeforeValidator, Field, field_validator

from agent_runner.protocol import row_kind
from fleet.checks.base import brief
from fleet.core import Grade, Metrics
from fleet.errors import InputError
from fleet.modalities.from_file import FileModality, grade_of, graded
from fleet.modalities.retrieval import VectorIndex, Vectors, read_vectors, score_ranking
from fleet.record import Record
from fleet.results.config import ModalityName, Profile, Settings
from fleet.results.rows import CheckOutcome, EmbeddingsRow, Row, RowError
from fleet.results.stats import mean
from fleet.suite.model import Suite
from fleet.suite.raw import FileCase, Options, RawSuite
from fleet.suite.scalars import Count, NonEmptyStr, Text, as_list, as_text
from fleet.wire.evidence import Evidence, Ungraded
from fleet.wire.reply import Fault, Reply
from fleet.wire.requests import HttpRequest

RANKING_DEPTH = 100


def _grades(given: Any) -> Any:
    return given if isinstance(given, dict) else {str(as_text(name)): 1 for name in as_list(given)}


class Document(Record):
    id: NonEmptyStr = Field(validation_alias=AliasChoices("id", "_id"))
    text: Text
    title: Text | None = None

    @property
    def content(self) -> str:
        """Never empty, which servers refuse; published corpora do hold empty documents."""
        return f"{self.title or ''} {self.text}".strip() or " "


class EmbeddingsCase(FileCase):
    query: NonEmptyStr
    relevant: Annotated[
        dict[str, Count],
        Field(min_length=1),
        BeforeValidator(_grades, json_schema_input_type=list[NonEmptyStr] | NonEmptyStr | dict[str, int]),
    ]


class EmbeddingsOptions(Options):
    corpus: Annotated[tuple[Document, ...], Field(min_length=1), BeforeValidator(as_list)]
    query_prefix: Text = ""
    document_prefix: Text = ""
    k: Annotated[Count, Field(le=1000)] = 5
    batch_size: Annotated[Count, Field(le=2048)] = 32
    skip_own_id: bool = False
    """Leave the document that has the query's id out of its ranking, as BEIR does."""

    @field_validator("corpus")
    @classmethod
    def _distinct(cls, corpus: tuple[Document, ...]) -> tuple[Document, ...]:
        seen = set()
        for document in corpus:
            if document.id in seen:
                raise ValueError(f"has two documents with the id {document.id}; give each its own")
            seen.add(document.id)
        return corpus


@dataclass(frozen=True)
class EmbeddedCorpus:
    index: VectorIndex
    dimension: int | None
    refused: Mapping[str, Fault]
    """The documents that the model would not embed, by id. They are not in the index."""


class EmbeddingsModality(FileModality[EmbeddingsCase, EmbeddingsOptions]):
    name: ClassVar[ModalityName] = "embeddings"
    case_type = EmbeddingsCase
    options_type = EmbeddingsOptions

    def __init__(self, suite: Suite[EmbeddingsCase], profile: Profile, settings: Settings, scratch: Path) -> None:
        super().__init__(suite, profile, settings, scratch)
        # Prefixes belong to a model, so a profile may set them; they are not sent as parameters.
        self.prefixes = {
            name: str(profile.params.get(name, getattr(self.options, name)) or "")
            for name in ("query_prefix", "document_prefix")
        }
        self._depth = max(self.options.k, RANKING_DEPTH)
        self._corpus: EmbeddedCorpus | None = None
        self._unreadable: tuple[list[Reply], Ungraded] | None = None
        """The set-up replies that could not be read, and why. They are read again only once resume replaces them."""
        self._waiting: dict[Evidence, Ungraded] = {}
        """Why the attempts being graded have no corpus yet. Finding that out for each would cost a pass over it."""
        self._indexing: Metrics = {"embedding_dim": None, "index_time_s": None, "documents_per_s": None}
        self._rankings: dict[bytes, list[str]] = {}

    @classmethod
    def complete(
        cls, draft: RawSuite, cases: list[EmbeddingsCase], options: EmbeddingsOptions
    ) -> Sequence[EmbeddingsCase]:
        ids = {document.id for document in options.corpus}
        for case in cases:
            if absent := [name for name in case.relevant if name not in ids]:
                raise InputError(f'{draft.path}, case {case.id}: "relevant" names {absent[0]}, not an id in "corpus".')
        return cases

    def _embed(self, prefix: str, texts: Iterable[str], save: bool = False) -> HttpRequest:
        body = self.with_params(input=[self.prefixes[prefix] + text for text in texts], encoding_format="base64")
        return HttpRequest("embeddings", {k: v for k, v in body.items() if k not in self.prefixes}, save=save)

    def warm_up(self) -> HttpRequest:
        return self._embed("query_prefix", ["This is a warm-up."])

    def check_warm_up(self, reply: Reply) -> None:
        try:
            self._read(reply.body, 1, self.settings.embedding_dim)
        except ValueError as error:
            raise InputError(
                f"The reply of {self.profile.model} {error}. Check the model and --embedding-dim."
            ) from None

    def _batches(self) -> list[tuple[Document, ...]]:
        corpus, size = self.options.corpus, self.options.batch_size
        return [corpus[start : start + size] for start in range(0, len(corpus), size)]

    def _embed_documents(self, documents: Iterable[Document]) -> HttpRequest:
        return self._embed("document_prefix", (document.content for document in documents), save=True)

    def setup(self) -> Sequence[HttpRequest]:
        return [self._embed_documents(batch) for batch in self._batches()]

    def requests(self, case: EmbeddingsCase) -> Sequence[HttpRequest]:
        return (self._embed("query_prefix", [case.query]),)

    def describe(self, case: EmbeddingsCase) -> Mapping[str, Any]:
        return {"prompt": case.query, "relevant": tuple(case.relevant)}

    def _read(self, body: Any, count: int, dimension: int | None) -> Vectors:
        vectors = read_vectors(body, count)
        if dimension not in (None, vectors.shape[1]):
            raise ValueError(f"holds vectors of {vectors.shape[1]} dimensions, not {dimension}")
        return vectors

    def _corpus_of(self, evidence: Evidence) -> EmbeddedCorpus:
        if reason := self._waiting.get(evidence):
            raise reason.with_traceback(None)
        self._corpus = self._corpus or self._embed_corpus(evidence)
        return self._corpus

    def _read_batch(self, file: Path, count: int, dimension: int | None) -> Vectors:
        try:
            return self._read(json.loads(file.read_bytes()), count, dimension)
        except (ValueError, RecursionError) as error:
            cause = error if type(error) is ValueError else "is not JSON"
            raise Ungraded("setup", f"The reply for a batch of documents {cause}.") from None

    def _embed_corpus(self, evidence: Evidence) -> EmbeddedCorpus:
        """A batch that the model refused is asked again one document at a time, to find those at fault."""
        batches = list(zip(self._batches(), evidence.setup_replies(), strict=True))
        singles = [(document,) for batch, reply in batches if reply.fault for document in batch]
        batches = [(batch, reply) for batch, reply in batches if not reply.fault]
        if singles:
            batches += zip(singles, evidence.ask_setup(*map(self._embed_documents, singles)), strict=True)
        refused = {batch[0].id: reply.fault for batch, reply in batches if reply.fault}
        batches = [(batch, reply) for batch, reply in batches if not reply.fault]
        replies = [reply for _, reply in batches]
        if self._unreadable and self._unreadable[0] == replies:
            raise self._unreadable[1].with_traceback(None)
        try:
            return self._index_batches(batches, refused, evidence)
        except Ungraded as reason:
            self._unreadable = replies, reason
            raise

    def _index_batches(
        self, batches: Sequence[tuple[Sequence[Document], Reply]], refused: Mapping[str, Fault], evidence: Evidence
    ) -> EmbeddedCorpus:
        ids = [document.id for batch, _ in batches for document in batch]
        matrix, dimension, filled = np.empty((0, 0), np.float32), self.settings.embedding_dim, 0
        for batch, reply in batches:
            vectors = self._read_batch(evidence.saved(reply), len(batch), dimension)
            if not filled:
                dimension = vectors.shape[1]
                matrix = np.empty((len(ids), dimension), np.float32)
            matrix[filled : filled + len(batch)] = vectors
            filled += len(batch)
        seconds = sum(reply.wall_s or 0 for _, reply in batches) or None
        rate = seconds and len(ids) / seconds
        self._indexing = {"embedding_dim": dimension, "index_time_s": seconds, "documents_per_s": rate}
        if refused:
            self._indexing |= {"documents_refused": len(refused), "note": _refusal(refused)}
        return EmbeddedCorpus(VectorIndex(ids, matrix), dimension, refused)

    def _query_vector(self, evidence: Evidence, corpus: EmbeddedCorpus) -> Vectors:
        try:
            return self._read(evidence.replies[0].body, 1, corpus.dimension)
        except ValueError as error:
            raise Ungraded("garbage", f"The reply for the query {error}.") from None

    def prepare_batch(self, attempts: Sequence[Evidence]) -> None:
        """Rank for all the queries at once: one pass over the index serves hundreds as quickly as it serves one."""
        self._waiting = {}
        try:
            corpus = self._corpus_of(attempts[0]) if attempts else None
        except Ungraded as reason:
            self._waiting = dict.fromkeys(attempts, reason)
            return
        queries = []
        for evidence in attempts:
            with suppress(Ungraded):
                queries.append(self._query_vector(evidence, self._corpus_of(evidence)))
        if queries and corpus and corpus.index.ids:
            rankings = corpus.index.search(np.concatenate(queries), self._depth + 1)
            self._rankings = {query.tobytes(): ranking for query, ranking in zip(queries, rankings, strict=True)}

    def grade(self, case: EmbeddingsCase, evidence: Evidence) -> Grade:
        corpus = self._corpus_of(evidence)
        query, ranking = self._query_vector(evidence, corpus), []
        # A zero vector is near to nothing; its ranking would be the order of the ids.
        if query.any() and corpus.index.ids:
            nearest = self._rankings.get(query.tobytes()) or corpus.index.search(query, self._depth + 1)[0]
            own = case.id if self.options.skip_own_id else None
            ranking = [name for name in nearest if name != own][: self._depth]
        scores = score_ranking(ranking, case.relevant, self.options.k)
        rank = f"at rank {round(1 / scores.reciprocal_rank)}" if scores.reciprocal_rank else "not ranked"
        check = CheckOutcome(
            check="relevant", passed=scores.recall_at_k > 0, detail=f"the first relevant one is {rank}"
        )
        retrieved = tuple(ranking[: max(self.options.k, 10)])
        grade = grade_of([check], {"retrieved": retrieved, **scores._asdict()}, ", ".join(retrieved[: self.options.k]))
        refused = {name: corpus.refused[name] for name in case.relevant if name in corpus.refused}
        if grade.passed or not refused:
            return grade
        kind = row_kind(next(iter(refused.values())).kind)
        return replace(grade, limit=RowError(kind=kind, message=_refusal(refused)))

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        self._corpus, self._rankings = None, {}  # All agents' indexes together would fill the controller's memory.
        done = graded(rows, EmbeddingsRow)
        metrics: Metrics = {
            "recall_at_k": mean(row.recall_at_k or 0 for row in done),
            "mrr": mean(row.reciprocal_rank or 0 for row in done),
            "ndcg_at_10": mean(row.ndcg_at_10 or 0 for row in done),
            "k": self.options.k,
            **self._indexing,
            **self.prefixes,
        }
        for name, earlier in (self.settings.historical_metrics or {}).items():
            name = _measure_name(name, self.options.k)
            if name != "k" and isinstance(now := metrics.get(name), int | float):
                metrics |= {f"historical_{name}": earlier, f"{name}_delta": now - earlier}
        if self.settings.index_time_s is not None:
            metrics["external_index_time_s"] = self.settings.index_time_s
        return metrics


def _refusal(refused: Mapping[str, Fault]) -> str:
    names, cause = brief(", ".join(refused)), brief(next(iter(refused.values())).message, 300)
    return f"The model would not embed these documents, so no query can find them: {names}. It said: {cause}"


def _measure_name(written: str, k: int) -> str:
    name = written.lower().replace("@", "_at_")
    return "recall_at_k" if name == f"recall_at_{k}" else name
