"""One word or two for how an attempt ended, for the exports."""

from fleet.results.rows import Row
from fleet.results.summary import Measure, failure_kind


def outcome_of(row: Row, measures: Measure) -> str:
    """`passed`, `wrong`, `error`, or what else failed the row, such as `truncated` or `format`.

    Where nothing checked the content, `valid output` and `invalid output` stand for the first two.
    """
    if row.status == "error":
        return "error"
    if measures == "valid_output":
        return "valid output" if row.passed else failure_kind(row) or "invalid output"
    return "passed" if row.passed else failure_kind(row) or "wrong"
