"""`fleet review`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fleet.cli.output import Json, Out, plain, print_json


def command(
    run: Annotated[str, typer.Argument(metavar="RUN")],
    case: Annotated[str | None, typer.Argument(metavar="[CASE]", help="The row's id.")] = None,
    verdict: Annotated[
        Literal["pass", "fail", "unsure"] | None, typer.Option(help="Your own verdict. Without it, list the reviews.")
    ] = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why.")] = None,
    decision_id: Annotated[
        str | None, typer.Option(metavar="ID", help="A ticket or decision that it is part of.")
    ] = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if several agents answered.")] = None,
    attempt: Annotated[int | None, typer.Option(metavar="N", min=1, help="Needed if the case was repeated.")] = None,
    reviewer: Annotated[str | None, typer.Option(metavar="NAME", envvar="USER", help="Who you are.")] = None,
    out: Out = Path("results"),
    json: Json = False,
) -> None:
    """Record your own verdict beside a row. Its score never changes.

    \b
    Examples:
      fleet review latest test_007 --agent coder --verdict pass --note "Right, in words" --decision-id OPS-12
      fleet review latest
    """
    from fleet.analysis import open_run
    from fleet.analysis.reviews import add_review, read_reviews
    from fleet.errors import InputError

    opened = open_run(run, out)
    if case is not None and verdict is not None:
        added = add_review(
            opened, case, verdict, agent=agent, attempt=attempt, note=note, decision_id=decision_id, reviewer=reviewer
        )
        reviews = [added]
    elif verdict or note or decision_id:
        raise InputError("A review needs both a case and --verdict, as in: fleet review latest CASE --verdict pass")
    else:
        reviews = [
            review
            for review in read_reviews(opened.folder)
            if case in (None, review.id) and agent in (None, review.agent) and attempt in (None, review.attempt)
        ]
    if json:
        print_json({"reviews": [review.model_dump(mode="json") for review in reviews]})
        return
    for review in reviews:
        details = filter(None, (review.reviewer, review.decision_id, review.note))
        row = f"{review.agent} {review.id} #{review.attempt}: reviewed as {review.verdict}, graded as {review.graded}"
        print(" ".join(plain(" · ".join((row, *details))).split()))
    if not reviews:
        print("No reviews.")
