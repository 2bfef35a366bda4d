"""Why an attempt did not pass, by rule from its row. What no rule explains is `unclassified`."""

from fleet.results.rows import Row, TaskRow

CATEGORIES = {
    "model-ceiling": "The model answered in full, and the answer was wrong or endless.",
    "answer-format": "The reply was empty, or gave no answer in a form that could be read.",
    "runtime-feedback": "The agent ran out of time or steps, or its command ended in an error.",
    "tool-contract": "A tool call or structured answer was missing, malformed or had the wrong arguments.",
    "context": "The prompt or the answer did not fit in the tokens allowed.",
    "permission": "The agent changed what it was not allowed to, or its key or its content was refused.",
    "gui-projection": "The work was done, but the task's `gui` reward says that the interface did not show it.",
    "environment": "An endpoint, host or sandbox failed, so the attempt was never graded.",
    "verifier-issue": "The verifier or judge gave no usable verdict.",
    "unclassified": "The evidence does not say.",
}

_BY_LIMIT = {
    "context_overflow": "context",
    "truncated": "context",
    "timeout": "runtime-feedback",
    "exit": "runtime-feedback",
    "budget": "runtime-feedback",
    "loop": "model-ceiling",
    "format": "answer-format",
    "bad_tool_call": "tool-contract",
    "content_filter": "permission",
}
_BY_CHECK = {
    "allowed_mutations": "permission",
    **dict.fromkeys(("tool_call", "tool_calls", "json_schema"), "tool-contract"),
}
_BY_OUTAGE_WORD = {
    "reward": "verifier-issue",
    "judge": "verifier-issue",
    "check": "verifier-issue",
    "verifier": "verifier-issue",
    "grader": "verifier-issue",
    "grading": "verifier-issue",
    "auth": "permission",
}


def categorise(row: Row) -> str | None:
    """One of `CATEGORIES`, or None for a row that passed."""
    if row.passed:
        return None
    if row.status == "error":
        words = row.error.kind.split("_") if row.error else ()
        return next((_BY_OUTAGE_WORD[word] for word in words if word in _BY_OUTAGE_WORD), "environment")
    by_check = next((_BY_CHECK[c.check] for c in row.checks if not c.passed and c.check in _BY_CHECK), None)
    if by_check == "permission":
        return by_check
    if isinstance(row, TaskRow):
        return _of_task(row)
    # A limit comes first: a tool call that was cut off is malformed, but that is not why it failed.
    if row.error and not (by_check and row.error.kind == "format"):
        return _BY_LIMIT.get(row.error.kind, "unclassified")
    if by_check:
        return by_check
    return "model-ceiling" if row.checks or row.response is not None else "unclassified"


def _of_task(row: TaskRow) -> str:
    if row.error:
        return "runtime-feedback" if row.error.kind == "loop" else _BY_LIMIT.get(row.error.kind, "unclassified")
    rewards = row.rewards or {}
    parts = {name: value for name, value in rewards.items() if name not in ("gui", "reward")}
    if rewards.get("gui", 1) < 1 and parts and min(parts.values()) >= 1:
        return "gui-projection"
    # A low reward alone does not show whether the model, its tools or the task was at fault.
    return "unclassified"
