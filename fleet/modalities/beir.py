"""A retrieval suite from a BEIR folder: corpus.jsonl, queries.jsonl and qrels/."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fleet.errors import InputError
from fleet.modalities.embeddings import EmbeddingsCase, EmbeddingsOptions
from fleet.suite.assets import Assets
from fleet.suite.documents import hash_before_reading, json_lines, read_document, read_text
from fleet.suite.model import Suite
from fleet.suite.raw import RawSuite, digest_of

_OPTIONS = "fleet.json"


def load_beir(folder: Path, format_version: int) -> Suite[EmbeddingsCase]:
    corpus, queries, qrels = folder / "corpus.jsonl", folder / "queries.jsonl", _qrels_file(folder)
    settings = folder / _OPTIONS
    paths = [corpus, queries, qrels, settings] if settings.exists() else [corpus, queries, qrels]
    files = {f"{folder.name}/{path.relative_to(folder).as_posix()}": path for path in paths}
    hashes = {name: hash_before_reading(path) for name, path in files.items()}
    header = read_document(settings) if settings.exists() else {}
    if not isinstance(header, dict):
        raise InputError(f'{settings} must hold an object, such as {{"k": 10}}.')
    texts = {str(query["_id"]): query["text"] for query in _records(queries)}
    cases = []
    for name, relevant in _judgements(qrels).items():
        if name not in texts:
            raise InputError(f"{qrels} judges the query {name}, which {queries.name} lacks.")
        cases.append({"id": name, "query": texts[name], "relevant": relevant})
    if not cases:
        raise InputError(f"{qrels} marks no document as relevant.")

    header = {"skip_own_id": True, **header, "corpus": list(_records(corpus))}
    raw = RawSuite(folder, "embeddings", header, cases, Assets(folder, format_version))
    options, parsed = raw.options(EmbeddingsOptions, EmbeddingsCase), raw.parse(EmbeddingsCase)
    # Published sets judge a few documents that they lack, so only a total mismatch is refused.
    if {document.id for document in options.corpus}.isdisjoint(name for case in parsed for name in case.relevant):
        raise InputError(f"{qrels} names no document of {corpus.name}. Check that they belong together.")
    return Suite(folder, "embeddings", parsed, digest_of("embeddings", options, *parsed), files, options, hashes)


def _qrels_file(folder: Path) -> Path:
    splits = {path.stem: path for path in folder.glob("qrels/*.tsv")}
    chosen = splits.get("test") or splits.get("dev") or (next(iter(splits.values())) if len(splits) == 1 else None)
    if chosen is None:
        raise InputError(f"{folder} has no qrels/test.tsv or qrels/dev.tsv to say which documents are relevant.")
    return chosen


def _records(path: Path) -> Iterator[dict[str, Any]]:
    for line, record in json_lines(read_text(path), path):
        if not (isinstance(record, dict) and "_id" in record and "text" in record):
            raise InputError(f'{path}, line {line}: each line must be an object with "_id" and "text".')
        yield record


def _judgements(path: Path) -> dict[str, dict[str, int]]:
    judged: dict[str, dict[str, int]] = {}
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if not line.strip() or line.startswith("query-id"):
            continue
        try:
            query, document, grade = line.strip().split("\t")
            if int(grade) > 0:
                judged.setdefault(query, {})[document] = int(grade)
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected a query id, a document id and a whole number, with tabs between."
            ) from None
    return judged
