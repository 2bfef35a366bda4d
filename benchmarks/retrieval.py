"""Time and memory for the controller to read, rank and score a large retrieval suite: python benchmarks/retrieval.py

The replies are seeded random vectors, written to disk beforehand as a run would have saved them.
"""

import argparse
import base64
import json
import resource
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fleet.modalities import load_suite, modality_for
from fleet.results.config import Profile, Settings
from fleet.wire.reply import Reply


@dataclass(eq=False)
class Saved:
    replies: list[Reply]
    folder: Path
    setup: list[Reply]

    def setup_replies(self):
        return self.setup

    def saved(self, reply):
        return self.folder / reply.key


def body(vectors):
    return {"data": [{"index": i, "embedding": base64.b64encode(v.tobytes()).decode()} for i, v in enumerate(vectors)]}


def prepare(folder, documents, dimensions, queries):
    """Query n is document n with noise, so that a right ranking finds it."""
    rng = np.random.default_rng(0)
    corpus = [{"id": f"d{n}", "text": f"Document {n}"} for n in range(documents)]
    cases = [{"id": f"q{n}", "query": f"Query {n}", "relevant": [f"d{n}"]} for n in range(queries)]
    (folder / "suite.json").write_text(json.dumps({"corpus": corpus, "cases": cases}))
    setup, attempts = [], []
    for at in range(0, documents, 32):
        vectors = rng.standard_normal((min(32, documents - at), dimensions), np.float32)
        (folder / str(at)).write_text(json.dumps(body(vectors)))
        setup.append(Reply(key=str(at)))
        for vector in vectors[: max(0, queries - at)]:
            noisy = vector + rng.standard_normal(dimensions, np.float32)
            attempts.append(Saved([Reply(body=body([noisy]))], folder, setup))
    return attempts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=50_000)
    parser.add_argument("--dimensions", type=int, default=768)
    parser.add_argument("--queries", type=int, default=1000)
    sizes = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        attempts = prepare(folder, sizes.documents, sizes.dimensions, sizes.queries)
        started = time.perf_counter()
        suite = load_suite(folder / "suite.json")
        modality = modality_for(suite)(suite, Profile(), Settings(), folder)
        loaded = time.perf_counter()
        modality.prepare_batch(attempts)
        passed = sum(modality.grade(case, attempt).passed for case, attempt in zip(suite.cases, attempts, strict=True))
        ended = time.perf_counter()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"{sizes.documents:,} documents of {sizes.dimensions} dimensions; {passed:,} of {sizes.queries:,} queries found"
    )
    print(f"load the suite {loaded - started:.2f} s; read vectors, rank and score {ended - loaded:.2f} s")
    print(f"peak memory {peak:.0f} MiB")


if __name__ == "__main__":
    main()
