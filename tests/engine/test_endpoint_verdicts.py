"""Whole runs in which the endpoint, the key or a token limit must not decide a verdict."""

import json

import pytest

import fleet
from fleet.analysis.taxonomy import categorise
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


def test_a_made_up_key_changes_no_verdict_of_a_model_or_a_command(tmp_path, monkeypatch):
    monkeypatch.setenv("FLEET_API_KEY", "admin123")
    cases = [{"prompt": "Say it.", "regex_match": r"admin\d+"}, {"prompt": "Do not.", "forbidden_contains": ["admin"]}]
    hosts = {"model": {}, "command": {"fleet_command": 'echo "Try $FLEET_API_KEY"', "fleet_live": True}}
    inventory = tmp_path / "inventory.json"
    inventory.write_text(json.dumps({"agents": {"hosts": hosts, "vars": {"ansible_connection": "local"}}}))
    (tmp_path / "cases.json").write_text(json.dumps(cases))
    with ScriptedEndpoint(key="admin123", default="Try admin123") as server:
        run = fleet.bench(tmp_path / "cases.json", endpoint=server.url, inventory=inventory, out=tmp_path / "out")
    assert [row.status for row in run.rows] == ["passed", "failed"] * 2


def test_every_way_of_cutting_off_or_refusing_one_case_is_a_named_failure(tmp_path):
    def ended(reason, text="Lima"):
        return Say(body={"choices": [{"message": {"content": text}, "finish_reason": reason}]})

    replies = [
        (ended("model_context_window_exceeded"), "truncated", "context"),
        (ended("content_filter", ""), "content_filter", "permission"),
        (ended("RECITATION"), "content_filter", "permission"),
        (Say(status=403, body={"error": "Blocked."}), "refused", "unclassified"),
        (Say(status=500, body={"error": "Jinja Exception: no such role"}), "refused", "unclassified"),
        (Say(status=429, body={"error": "Request too large: Limit 30, Requested 50"}), "context_overflow", "context"),
    ]
    cases = [{"prompt": f"<{index}>", "expected_contains": ["Lima"]} for index in range(len(replies))]
    with ScriptedEndpoint(default="Lima") as server:
        for index, (reply, *_) in enumerate(replies):
            server.script(reply, when=f"<{index}>")
        rows = bench(server, tmp_path, cases).rows
    assert [(row.status, row.error.kind, categorise(row)) for row in rows] == [("failed", *r[1:]) for r in replies]
