"""`fleet suite`: list, check and extend suites."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fleet.cli.output import InventoryPath, Json, Out, PrivateKey, User, Verbose, console, plain, print_json

if TYPE_CHECKING:
    from fleet.results.config import Selection

_HELP = """List the shipped suites, find faults in a suite, or turn a failure into a case.

\b
Examples:
  fleet suite list
  fleet suite check my-suite.yaml
  fleet suite add latest test_007 --to regressions.json
"""

command = typer.Typer(help=_HELP, no_args_is_help=True, rich_markup_mode=None)


@command.command("list")
def list_suites(json: Json = False) -> None:
    """Show the suites that come with fleet.

    \b
    Examples:
      fleet suite list
    """
    from rich.table import Table

    from fleet.modalities import load_suite
    from fleet.suite.shipped import shipped_suites

    listed = [
        {
            "name": name,
            "modality": suite.modality,
            "cases": len(suite.cases),
            "description": getattr(suite.options, "description", None) or "Tasks for an agent with a shell",
            "path": str(path),
        }
        for name, path in shipped_suites().items()
        if (suite := load_suite(path))
    ]
    if json:
        print_json(listed)
        return
    table = Table("Suite", "Modality", "Cases", "Description", box=None, pad_edge=False)
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    table.columns[2].justify = "right"
    for entry in listed:
        table.add_row(*(plain(entry[key]) for key in ("name", "modality", "cases", "description")))
    console().print(table)


@command.command()
def check(
    suites: Annotated[list[str], typer.Argument(metavar="SUITE...", help="Files, shipped names or folders.")],
    sandboxes: Annotated[str | None, typer.Option(metavar="VMIDS", help="Where to try code and Harbor tasks.")] = None,
    inventory: InventoryPath = None,
    user: User = None,
    private_key: PrivateKey = None,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Find faults and weak cases, and exit with 1 if there are any.

    A case is weak if an empty answer or an echo of the prompt satisfies it, or if its reference_answer does not. Code
    checks and Harbor tasks are run in a sandbox: the solution must pass, and doing nothing must fail.

    \b
    Examples:
      fleet suite check my-suite.yaml
      fleet suite check tasks/ --sandboxes 205-206
    """
    from fleet.engine.arguments import selection_from
    from fleet.suite.shipped import find_suite

    selection = selection_from(inventory=inventory, sandboxes=sandboxes, user=user, private_key=private_key)
    reports = [_check_one(path, selection) for path in [find_suite(name) for name in suites]]
    if json:
        print_json({"ok": not any(report["problems"] for report in reports), "suites": reports})
    else:
        for report in reports:
            for found in report["problems"]:
                where = f"{report['suite']}, case {found['case']}: " if found["case"] else ""
                print(plain(where + found["problem"]))
            if not report["problems"]:
                print(plain(f"{report['suite']}: no faults; {report['modality']}, cases: {report['cases']}"))
    if any(report["problems"] for report in reports):
        raise typer.Exit(1)


def _check_one(path: Path, selection: "Selection") -> dict[str, Any]:
    from fleet.errors import InputError
    from fleet.modalities import load_suite
    from fleet.validate.cases import validate_cases

    try:
        suite = load_suite(path)
    except InputError as error:
        faults = [{"case": None, "problem": line} for line in str(error).split("\n")]
        return {"suite": str(path), "modality": None, "cases": None, "problems": faults}
    if suite.modality == "task":
        from fleet.validate.tasks import validate_tasks

        problems = [
            {"case": checked.task, "problem": checked.problem}
            for checked in validate_tasks(path, selection)
            if checked.problem
        ]
    else:
        from fleet.validate.code import validate_code

        problems = [found.model_dump() for found in (*validate_cases(suite), *validate_code(suite, selection))]
    return {"suite": str(path), "modality": suite.modality, "cases": len(suite.cases), "problems": problems}


@command.command()
def add(
    run: Annotated[str, typer.Argument(metavar="RUN", help="The run that holds the failure.")],
    case: Annotated[str, typer.Argument(metavar="CASE", help="The failed case's id.")],
    to: Annotated[Path, typer.Option("--to", "--suite", metavar="FILE", help="The suite to add it to, or to make.")],
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Whose failure. Default: the first.")] = None,
    out: Out = Path("results"),
    json: Json = False,
) -> None:
    """Copy a failed case, with its files, into a suite of regressions.

    \b
    Examples:
      fleet suite add latest receipt-2 --to regressions.json
    """
    from fleet.analysis import open_run
    from fleet.analysis.add_case.from_row import add_case

    added = add_case(open_run(run, out), agent, case, to).id
    if json:
        print_json({"suite": str(to), "id": added})
    else:
        print(plain(f"Added {added} to {to}."))
