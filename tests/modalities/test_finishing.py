"""Runs of the media modalities that meet an outage or a refusal can be finished."""

import fleet
from tests.support.commands import fleet as command
from tests.support.endpoint import Say, ScriptedEndpoint, media
from tests.support.grading import write_suite

TOO_LONG = Say(
    status=500, body={"error": {"message": "input is too large to process. increase the physical batch size"}}
)
BLOCKED = Say(
    status=400, body={"error": {"code": "content_policy_violation", "message": "Rejected by the safety system."}}
)
TOO_LARGE = Say(status=413, body=b"<html><h1>413 Request Entity Too Large</h1></html>")


def bench(server, folder, *documents):
    paths = [write_suite(folder, document, f"suite-{n}.json") for n, document in enumerate(documents)]
    suites = [f"--suite={path}" for path in paths]
    return command("bench", "--local=1", "--max-retries=0", "--endpoint", server.url, *suites, cwd=folder)


def outcomes(folder):
    runs = [fleet.load(path) for path in sorted(folder.glob("results/*/*/*.json"))]
    return [[(row.status, row.error and row.error.kind) for row in run.rows] for run in runs]


def test_inputs_that_are_always_refused_end_as_verdicts(tmp_path):
    queries = [{"query": query, "relevant": "a"} for query in ("apple", "endless")]
    images = [{"prompt": prompt, "size": "32x32"} for prompt in ("A fox", "Something forbidden")]
    recordings = [{"audio": name, "reference": "Hello"} for name in ("short.wav", "long.wav")]
    for name in ("short.wav", "long.wav"):
        (tmp_path / name).write_bytes(media.speech("Hello" if name == "short.wav" else "An hour of talk"))
    with ScriptedEndpoint().script(TOO_LONG, when="endless").script(BLOCKED, when="forbidden") as server:
        server.script(TOO_LARGE, when="An hour")
        done = bench(server, tmp_path, {"corpus": [{"id": "a", "text": "apple"}], "cases": queries}, images, recordings)
    assert done.returncode == 0, done.stderr
    assert outcomes(tmp_path) == [
        [("passed", None), ("failed", "context_overflow")],
        [("passed", None), ("failed", "content_filter")],
        [("passed", None), ("failed", "context_overflow")],
    ]


def test_empty_media_is_asked_for_again_on_resume(tmp_path):
    with ScriptedEndpoint() as server:
        server.script(Say(body={"data": []}), when="A fox", times=1)
        server.script(Say(body=media.speech("")[:44]), when="Good day", times=1)
        done = bench(server, tmp_path, [{"prompt": "A fox", "size": "32x32"}], [{"prompt": "Good day", "voice": "ann"}])
        assert (done.returncode, outcomes(tmp_path)) == (3, [[("error", "garbage")]] * 2)
        assert command("resume", "latest", cwd=tmp_path).returncode == 0
    assert outcomes(tmp_path) == [[("passed", None)]] * 2


def test_an_over_long_document_costs_only_the_cases_that_need_it(tmp_path):
    corpus = [{"id": name, "text": name} for name in ("apple", "pear", "endless")]
    queries = [{"query": "apple", "relevant": "apple"}, {"query": "fig", "relevant": "endless"}]
    with ScriptedEndpoint().script(TOO_LONG, when="endless") as server:
        done = bench(server, tmp_path, {"corpus": corpus, "cases": queries})
    assert done.returncode == 0, done.stderr
    assert outcomes(tmp_path) == [[("passed", None), ("failed", "context_overflow")]]
    assert "no query can find them: endless." in " ".join(done.stdout.split())
    assert sum(request.json.get("input") == ["pear"] for request in server.requests) == 1


def test_fail_under_is_refused_for_valid_output_before_anything_is_asked(tmp_path):
    with ScriptedEndpoint() as server:
        done = command(
            "bench", "--local=1", "--endpoint", server.url, "--suite=tts-basic", "--fail-under=50", cwd=tmp_path
        )
    assert (done.returncode, server.requests) == (2, [])
    assert "--stt-model" in done.stderr


def test_a_batch_of_unusable_vectors_is_asked_for_again_on_resume(tmp_path):
    suite = {"corpus": [{"id": "a", "text": "red apple"}], "cases": [{"query": "apple", "relevant": "a"}]}
    with ScriptedEndpoint() as server:
        server.script(Say(body={"data": [{"index": 0, "embedding": [None]}]}), when="red apple", times=1)
        assert bench(server, tmp_path, suite).returncode == 3
        assert command("resume", "latest", cwd=tmp_path).returncode == 0
    assert outcomes(tmp_path) == [[("passed", None)]]
