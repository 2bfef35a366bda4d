"""`fleet verify`."""

from pathlib import Path

import typer

from fleet.cli.output import Json, Out, RunName, plain, print_json


def command(run: RunName, out: Out = Path("results"), json: Json = False) -> None:
    """Check the files of a run, or of every run under a label, against their schemas and their hashes.

    \b
    Examples:
      fleet verify latest
    """
    from fleet.results.schemas import verify
    from fleet.results.stored import locate_all

    found = {folder: verify(folder) for folder in locate_all(run, out)}
    ok = not any(found.values())
    if json:
        reports = [{"run": str(folder), "ok": not problems, "problems": problems} for folder, problems in found.items()]
        everything = [f"{folder}: {problem}" for folder, problems in found.items() for problem in problems]
        print_json(reports[0] if len(reports) == 1 else {"ok": ok, "problems": everything, "runs": reports})
    else:
        for folder, problems in found.items():
            verdict = "fails verification:" if problems else "is whole: every file matches its schema and its hash."
            print(plain("\n  ".join([f"{folder} {verdict}", *problems])))
    raise typer.Exit(0 if ok else 1)
