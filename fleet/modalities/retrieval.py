"""Reading vectors, ranking by cosine, and scoring a ranking."""

import base64
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]

# Far above float32's error in a dot product of unit vectors.
_ROUNDING = 1e-4
_SCORES_AT_ONCE = 2**24


def read_vectors(body: Any, count: int) -> Vectors:
    """Unit vectors in the order of the inputs. Raises `ValueError`, saying what is wrong with the reply."""
    try:
        items = sorted(body["data"], key=lambda item: item["index"])
        rows = [_vector(item["embedding"]) for item in items]
    except (LookupError, TypeError, ValueError, OverflowError):
        raise ValueError("is not a list of embeddings") from None
    if len(rows) != count:
        raise ValueError(f"holds {len(rows)} vectors for {count} texts")
    if [item["index"] for item in items] != list(range(count)):
        raise ValueError("numbers its vectors wrongly")
    if any(row.ndim != 1 for row in rows):
        raise ValueError("holds a vector for each token; turn pooling on in the server")
    if len({len(row) for row in rows}) > 1:
        raise ValueError("holds vectors of different sizes")
    vectors = np.stack(rows)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))[:, None]
    if not np.isfinite(lengths).all() or not vectors.size:
        raise ValueError("holds an empty vector, or values that are not finite numbers")
    vectors /= np.where(lengths, lengths, 1).astype(np.float32)
    return vectors


def _vector(given: Any) -> Vectors:
    if isinstance(given, str):
        return np.frombuffer(base64.b64decode(given), "<f4")
    return np.array(given, np.float32)


class VectorIndex:
    def __init__(self, ids: Sequence[str], vectors: Vectors) -> None:
        self.ids = ids
        self.vectors = vectors
        # trec_eval puts the greater id first among equal scores.
        self._tie_order = np.empty(len(ids), np.int64)
        self._tie_order[sorted(range(len(ids)), key=ids.__getitem__, reverse=True)] = np.arange(len(ids))

    def search(self, queries: Vectors, depth: int) -> list[list[str]]:
        """The nearest documents to each query, best first, whichever other queries it is ranked with."""
        step = max(1, _SCORES_AT_ONCE // len(self.ids))
        return [
            self._best(query, scores, min(depth, len(self.ids)))
            for at in range(0, len(queries), step)
            for query, scores in zip(queries[at : at + step], queries[at : at + step] @ self.vectors.T, strict=True)
        ]

    def _best(self, query: Vectors, scores: Vectors, depth: int) -> list[str]:
        # BLAS rounds differently by batch size and position, so it only picks the candidates.
        near = np.flatnonzero(scores >= np.partition(scores, -depth)[-depth] - _ROUNDING)
        exact = np.einsum("ij,j->i", self.vectors[near], query, dtype=np.float64).astype(np.float32)
        return [self.ids[index] for index in near[np.lexsort((self._tie_order[near], -exact))[:depth]].tolist()]


class RankingScores(NamedTuple):
    reciprocal_rank: float
    ndcg_at_10: float
    recall_at_k: float


def score_ranking(ranking: Sequence[str], relevant: Mapping[str, int], k: int) -> RankingScores:
    """As trec_eval's recip_rank, ndcg_cut_10 and recall_k: a document's gain is its grade."""
    gains = [relevant.get(document, 0) for document in ranking]
    first = next((rank for rank, gain in enumerate(gains, 1) if gain), math.inf)
    ideal = _discounted(sorted(relevant.values(), reverse=True))
    return RankingScores(1 / first, _discounted(gains) / ideal, sum(map(bool, gains[:k])) / len(relevant))


def _discounted(gains: Sequence[int]) -> float:
    return sum(gain / math.log2(rank + 1) for rank, gain in enumerate(gains[:10], 1))
