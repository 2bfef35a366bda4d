"""Whole runs in which the endpoint, the key or a token limit must not decide a verdict."""

import json

import pytest

import fleet
from tests.support.endpoint import Say, ScriptedEndpoint

THOUGHT = "Let me see. " * 500


def bench(server, folder, cases, **options):
    (folder / "cases.json").write_text(json.dumps(cases))
    return fleet.bench(folder / "cases.json", endpoint=server.url, local=1, out=folder / "out", **options)


def test_a_model_that_reasons_only_on_hard_cases_and_a_refused_case(tmp_path):
    names = ("easy", "hard", "wordy", "refused")
    cases = [{"id": name, "prompt": f"<{name}>", "expected_contains": ["Lima"], "max_tokens": 8} for name in names]
    with ScriptedEndpoint(limits=True, default="Lima") as server:
        server.script(Say("Lima", THOUGHT), when="<hard>").script(f"Lima. {THOUGHT}", when="<wordy>")
        server.script(Say(status=400, body={"error": "Never."}), when="<refused>")
        rows = bench(server, tmp_path, cases).rows
    assert [(row.status, row.error and row.error.kind) for row in rows] == [
        ("passed", None),
        ("passed", None),
        ("failed", "truncated"),
        ("failed", "refused"),
    ]


@pytest.mark.parametrize("key", ["password", "qwen3-8b"])
def test_masking_changes_no_verdict_and_no_name(tmp_path, monkeypatch, key):
    monkeypatch.setenv("FLEET_API_KEY", key)
    cases = [
        {"id": f"says-{key}", "prompt": "Say it.", "expected_contains": [key]},
        {"id": "forbidden", "prompt": "Do not say it.", "forbidden_contains": [key]},
    ]
    with ScriptedEndpoint(["qwen3-8b"], key=key, default=f"It is {key}.") as server:
        rows = bench(server, tmp_path, cases).rows
    assert [(row.status, row.model) for row in rows] == [("passed", "qwen3-8b"), ("failed", "qwen3-8b")]
