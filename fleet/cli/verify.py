"""`fleet verify`."""

from pathlib import Path

import typer

from fleet.cli.output import Json, Out, RunName, plain, print_json


def command(run: RunName, out: Out = Path("results"), json: Json = False) -> None:
    """Check a run's files against their schemas and their hashes.

    \b
    Examples:
      fleet verify latest
    """
    from fleet.results.schemas import verify
    from fleet.results.stored import locate

    folder = locate(run, out)
    problems = verify(folder)
    if json:
        print_json({"run": str(folder), "ok": not problems, "problems": problems})
    else:
        verdict = "fails verification:" if problems else "is whole: every file matches its schema and its hash."
        print(plain("\n  ".join([f"{folder} {verdict}", *problems])))
    raise typer.Exit(1 if problems else 0)
