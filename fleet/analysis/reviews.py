"""People's verdicts on rows. They are stored in the run folder, outside its manifest, and never change a score."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from fleet.analysis.opening import find_row
from fleet.errors import InputError
from fleet.files import file_lock, write_atomic
from fleet.record import Record
from fleet.results.rows import Status
from fleet.results.stored import Run

REVIEWS = "reviews.jsonl"

ReviewVerdict = Literal["pass", "fail", "unsure"]


class Review(Record):
    agent: str
    id: str
    attempt: int
    verdict: ReviewVerdict
    graded: Status
    """The row's status as it was graded. A review does not change it."""
    note: str | None = None
    decision_id: str | None = None
    reviewer: str | None = None
    timestamp: str

    @property
    def disputes(self) -> bool:
        return (self.verdict, self.graded) in (("pass", "failed"), ("fail", "passed"))


def read_reviews(folder: Path) -> list[Review]:
    """A run folder's reviews, oldest first."""
    path = folder / REVIEWS
    reviews = []
    for number, line in enumerate(path.read_bytes().splitlines() if path.is_file() else (), 1):
        try:
            if line.strip():
                reviews.append(Review.model_validate_json(line))
        except ValidationError as error:
            raise InputError(f"{path}, line {number}: {error.errors()[0]['msg']}. Fix or remove that line.") from None
    return reviews


def add_review(
    run: Run,
    case_id: str,
    verdict: ReviewVerdict,
    *,
    agent: str | None = None,
    attempt: int | None = None,
    note: str | None = None,
    decision_id: str | None = None,
    reviewer: str | None = None,
) -> Review:
    row = find_row(run, case_id, agent, attempt)
    review = Review(
        agent=row.agent,
        id=row.id,
        attempt=row.attempt,
        verdict=verdict,
        graded=row.status,
        note=note,
        decision_id=decision_id,
        reviewer=reviewer,
        timestamp=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    )
    # The folder is what is locked, because each write replaces the file.
    with file_lock(run.folder, wait=True):
        lines = (f"{one.model_dump_json()}\n" for one in (*read_reviews(run.folder), review))
        write_atomic(run.folder / REVIEWS, "".join(lines))
    return review
