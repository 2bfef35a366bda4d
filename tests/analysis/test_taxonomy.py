import pytest

from fleet.analysis.taxonomy import CATEGORIES, categorise
from fleet.results.rows import CheckOutcome, RowError
from tests.support.runs import make_row


def error(kind):
    return {"error": RowError(kind=kind, message="")}


def failed(check):
    return {"checks": (CheckOutcome(check=check, passed=False),)}


@pytest.mark.parametrize(
    ("mark", "modality", "fields", "category"),
    [
        ("1", "inference", {}, None),
        ("0", "inference", {}, "model-ceiling"),
        ("0", "inference", error("loop"), "model-ceiling"),
        ("0", "inference", failed("tool_call"), "tool-contract"),
        ("0", "inference", failed("tool_call") | error("truncated"), "context"),
        ("0", "inference", failed("answer") | error("format"), "answer-format"),
        ("0", "inference", failed("tool_calls") | error("format"), "tool-contract"),
        ("0", "inference", error("bad_tool_call"), "tool-contract"),
        ("0", "inference", error("context_overflow"), "context"),
        ("t", "inference", {}, "runtime-feedback"),
        ("0", "inference", error("something_new"), "unclassified"),
        ("e", "inference", {}, "environment"),
        ("e", "inference", error("auth"), "permission"),
        ("e", "inference", error("judge"), "verifier-issue"),
        ("e", "inference", error("check"), "verifier-issue"),
        ("e", "task", error("no_reward"), "verifier-issue"),
        ("e", "task", error("verifier_timeout"), "verifier-issue"),
        ("0", "task", error("budget"), "runtime-feedback"),
        ("0", "task", failed("allowed_mutations") | error("timeout"), "permission"),
        ("0", "task", {"rewards": {"reward": 0.5, "backend": 1, "gui": 0}}, "gui-projection"),
        ("0", "task", {"rewards": {"backend": 0, "gui": 0}}, "unclassified"),
        ("0", "task", failed("reward"), "unclassified"),
    ],
)
def test_rules(mark, modality, fields, category):
    assert categorise(make_row("a", "case", mark, modality=modality, **fields)) == category
    assert category is None or category in CATEGORIES
