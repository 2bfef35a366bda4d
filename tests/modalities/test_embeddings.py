import json
import random

import numpy as np
import pytest
import pytrec_eval

from fleet.errors import InputError
from fleet.modalities import load_suite
from fleet.modalities.retrieval import VectorIndex, read_vectors, score_ranking
from fleet.results.config import Profile
from fleet.suite.freeze import freeze
from fleet.wire.evidence import Ungraded
from fleet.wire.reply import Fault, Reply
from tests.support.endpoint import Say, ScriptedEndpoint
from tests.support.grading import Given, make_modality, rows_from, send

SUITE = {
    "k": 1,
    "batch_size": 2,
    "query_prefix": "q: ",
    "document_prefix": "d: ",
    "corpus": [{"id": 1, "text": "red apple"}, {"id": 2, "text": "green pear"}, {"id": 3, "text": "blue sea"}],
    "cases": [{"query": "apple", "relevant": 1}, {"query": "green green sea", "relevant": [3]}],
}


def test_rankings_and_measures_equal_trec_evals():
    rng, pick = np.random.default_rng(5), random.Random(5)
    vectors = rng.normal(size=(80, 8)).astype(np.float32)
    vectors[40:] = vectors[:40]  # Every score is tied with another.
    queries = rng.normal(size=(200, 8)).astype(np.float32)
    ids = [f"d{n}" for n in range(80)]
    qrels = {str(q): {d: pick.randint(1, 3) for d in pick.sample(ids, pick.randint(1, 14))} for q in range(200)}
    run = {
        str(q): {d: float(v.astype(float) @ query) for d, v in zip(ids, vectors, strict=True)}
        for q, query in enumerate(queries)
    }
    expected = pytrec_eval.RelevanceEvaluator(qrels, {"recip_rank", "ndcg_cut_10", "recall_5"}).evaluate(run)
    index = VectorIndex(ids, vectors)
    for q, ranking in enumerate(index.search(queries, 100)):
        theirs = [expected[str(q)][name] for name in ("recip_rank", "ndcg_cut_10", "recall_5")]
        assert list(score_ranking(ranking, qrels[str(q)], 5)) == pytest.approx(theirs)
        assert index.search(queries[q : q + 1], 7) == [ranking[:7]]


def test_vectors_are_ordered_by_index_and_scaled():
    body = {"data": [{"index": 1, "embedding": [0, 50]}, {"index": 0, "embedding": [3, 4]}]}
    assert read_vectors(body, 2) == pytest.approx(np.array([[0.6, 0.8], [0, 1]]))


@pytest.mark.parametrize(
    "items",
    [[(0, [1])], [(0, [1]), (0, [1])], [(0, [1]), (1, [1, 2])], [(0, [1]), (1, [None])], [(0, [[1]]), (1, [[1]])]],
)
def test_unusable_vectors_are_refused(items):
    with pytest.raises(ValueError, match="vector"):
        read_vectors({"data": [{"index": i, "embedding": v} for i, v in items]}, 2)


def test_a_suite_end_to_end(tmp_path):
    profile = Profile(params={"temperature": 1, "query_prefix": "query: "})
    modality = make_modality(tmp_path, SUITE, profile, index_time_s=99, historical_metrics={"MRR": 0.5, "recall@1": 1})
    with ScriptedEndpoint() as server:
        rows = rows_from(server, modality)
    assert server.requests[0].json["input"] == ["d: red apple", "d: green pear"]
    assert server.requests[2].json == {"input": ["query: apple"], "encoding_format": "base64", "model": "scripted"}
    assert [(row.passed, row.reciprocal_rank) for row in rows] == [(True, 1), (False, 0.5)]
    wanted = {"mrr": 0.75, "mrr_delta": 0.25, "recall_at_k_delta": -0.5, "index_time_s": 1, "external_index_time_s": 99}
    assert modality.metrics(rows).items() >= wanted.items()


def test_a_wrong_dimension_or_a_broken_batch_is_no_score(tmp_path):
    modality = make_modality(tmp_path, SUITE, embedding_dim=768)
    with ScriptedEndpoint() as server:
        with pytest.raises(InputError, match="256 dimensions, not 768"):
            modality.check_warm_up(send(server, modality.warm_up(), tmp_path))
        server.script(Say(body=b"<html>"), when="blue sea")
        with pytest.raises(Ungraded, match="not JSON"):
            rows_from(server, make_modality(tmp_path, SUITE))


def test_a_relevant_id_must_be_in_the_corpus(tmp_path):
    with pytest.raises(InputError, match="names 9"):
        make_modality(tmp_path, SUITE | {"cases": [{"query": "a", "relevant": 9}]})


def test_a_beir_folder(tmp_path):
    folder = tmp_path / "fruit"
    (folder / "qrels").mkdir(parents=True)
    corpus = [("a", "Apple", "is red"), ("b", "", ""), ("q1", "", "apple")]
    (folder / "corpus.jsonl").write_text("\n".join(json.dumps({"_id": i, "title": t, "text": x}) for i, t, x in corpus))
    (folder / "queries.jsonl").write_text('{"_id": "q1", "text": "apple"}\n{"_id": "q2", "text": "unjudged"}\n')
    (folder / "qrels/test.tsv").write_text("query-id\tcorpus-id\tscore\r\nq1\ta\t2\r\nq1\tb\t0\r\n")
    modality = make_modality(tmp_path, folder)
    with ScriptedEndpoint() as server:
        (row,) = rows_from(server, modality)
    assert (row.id, row.relevant, row.retrieved, row.ndcg_at_10) == ("q1", ("a",), ("a", "b"), 1)
    assert load_suite(freeze(modality.suite, tmp_path / "frozen").path).sha256 == modality.suite.sha256


@pytest.mark.parametrize(
    ("too_long", "verdicts", "asked_singly", "refused"),
    [("apple", [False, True], 2, 1), ("sea", [True, True], 1, 1), ("d: ", [False, False], 3, 3)],
)
def test_only_the_documents_that_the_model_refuses_are_left_out(tmp_path, too_long, verdicts, asked_singly, refused):
    cases = [{"query": "red", "relevant": 1}, {"query": "pear", "relevant": 2}]
    modality, singles = make_modality(tmp_path, SUITE | {"cases": cases}), []

    def embed(request):
        if any(too_long in text for text in request.json["input"]):
            return Reply(status=400, fault=Fault(kind="context_overflow", message="The input is too long."))
        return send(server, request, tmp_path)

    with ScriptedEndpoint() as server:
        setup, attempts = list(map(embed, modality.setup())), []
        for case in modality.suite.cases:
            attempts.append(Given(*map(embed, modality.requests(case)), folder=tmp_path, setup=setup))
            attempts[-1].ask_setup = lambda *asked: singles.extend(asked) or list(map(embed, asked))
        modality.prepare_batch(attempts)
        grades = list(map(modality.grade, modality.suite.cases, attempts))
    assert [grade.passed for grade in grades] == verdicts
    assert [grade.limit and grade.limit.kind for grade in grades] == [
        None if v else "context_overflow" for v in verdicts
    ]
    assert [len(request.json["input"]) for request in singles] == [1] * asked_singly
    metrics = modality.metrics([])
    assert metrics["documents_refused"] == refused and "The input is too long." in metrics["note"]
