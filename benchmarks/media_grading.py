"""Processor time to grade speech and embeddings: python -m benchmarks.media_grading

Grading runs on the engine's one thread, so this is how long each delays the grading of everything else.
"""

import io
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.retrieval import prepare
from fleet.modalities import load_suite, modality_for
from fleet.results.config import Profile, Settings
from fleet.wire.reply import Artifact, Reply
from tests.support.grading import Given, write_suite

SENTENCE = "Take the stairs to the top floor, and turn left at the kitchen. "
DOCUMENTS, DIMENSIONS, QUERIES = 50_000, 768, 500


def milliseconds(work, repeats=1):
    started = time.process_time()
    for _ in range(repeats):
        work()
    return 1000 * (time.process_time() - started) / repeats


def modality_of(path):
    suite = load_suite(path)
    return modality_for(suite)(suite, Profile(), Settings(), path.parent)


def speech(folder, sentences, transcriber):
    text, seconds, file = SENTENCE * sentences, 4 * sentences, io.BytesIO()
    soundfile.write(file, np.random.default_rng(0).uniform(-0.3, 0.3, 24_000 * seconds), 24_000, format="WAV")
    (folder / ("0" * 64)).write_bytes(file.getvalue())
    modality = modality_of(
        write_suite(folder, {"modality": "tts", "stt_model": transcriber, "cases": [{"prompt": text}]})
    )
    reply = Reply(artifact=Artifact(sha256="0" * 64, bytes=file.tell()))
    evidence = Given(reply, answer=lambda _: Reply(body={"text": text}), folder=folder)

    def grade():
        assert modality.grade(modality.suite.cases[0], evidence).passed

    first = milliseconds(grade)
    checked = "with a transcriber" if transcriber else "alone"
    print(f"{seconds} s of speech, {checked}: {milliseconds(grade, 20):.1f} ms ({first:.0f} ms the first time)")


def embeddings(folder):
    attempts = prepare(folder, DOCUMENTS, DIMENSIONS, QUERIES)
    modality = modality_of(folder / "suite.json")

    def grade(count):
        modality.prepare_batch(attempts[:count])
        assert all(map(lambda *pair: modality.grade(*pair).passed, modality.suite.cases, attempts[:count]))

    index = milliseconds(lambda: grade(1))
    print(f"read {DOCUMENTS:,} vectors of {DIMENSIONS}: {index:.0f} ms, {32 * index / DOCUMENTS:.2f} ms a batch of 32")
    print(f"one query alone: {milliseconds(lambda: grade(1), 20):.1f} ms")
    print(f"{QUERIES} queries together: {milliseconds(lambda: grade(QUERIES)):.0f} ms")


def main():
    with tempfile.TemporaryDirectory() as name:
        for transcriber in (None, "ear"):
            for sentences in (1, 10):
                speech(Path(name), sentences, transcriber)
        embeddings(Path(name))


if __name__ == "__main__":
    main()
