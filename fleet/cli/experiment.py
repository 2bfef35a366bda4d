"""`fleet experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from fleet.cli.output import InventoryPath, Json, Out, PrivateKey, User, Verbose, plain, print_json


def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="An experiment in YAML or JSON, or the folder of one to finish.")
    ],
    vmids: Annotated[str | None, typer.Option(metavar="RANGE", help="Agents by VMID, such as 200-204,210.")] = None,
    hosts: Annotated[str | None, typer.Option(metavar="PATTERN", help="Agents by Ansible pattern.")] = None,
    local: Annotated[int | None, typer.Option(metavar="N", min=1, max=128, help="N agents on this machine.")] = None,
    inventory: InventoryPath = None,
    endpoint: Annotated[
        str | None, typer.Option(metavar="URL", help="For both arms. Default: the inventory, then FLEET_ENDPOINT.")
    ] = None,
    sandboxes: Annotated[str | None, typer.Option(metavar="RANGE", help="Where untrusted work runs.")] = None,
    user: User = None,
    private_key: PrivateKey = None,
    out: Out = Path("results"),
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Run a baseline and one change to it, interleaved, and decide between them.

    The exit code is the gate's.

    \b
    Examples:
      fleet experiment briefer.yaml --vmids 200-204
      fleet experiment results/experiments/briefer-20270104_101500

    \b
    briefer.yaml:
      hypothesis: A shorter system prompt gives more right answers.
      suites: [basic-reasoning]
      baseline: {model: qwen3-8b}
      change: {system_prompt: Answer briefly.}
      repeats: 3
    """
    from fleet.cli.gate import show_verdict
    from fleet.cli.progress import watching
    from fleet.engine.arguments import selection_from
    from fleet.experiment.running import finish_experiment, run_experiment

    selection = selection_from(
        vmids=vmids,
        hosts=hosts,
        local=local,
        inventory=inventory,
        sandboxes=sandboxes,
        user=user,
        private_key=private_key,
    )
    with watching() as listen:
        if file.is_dir():
            outcome = finish_experiment(file, endpoint, listen)
        else:
            outcome = run_experiment(file, selection, endpoint, out, listen)
    if json:
        print_json(outcome.verdict.model_dump(mode="json") | {"path": outcome.folder and str(outcome.folder)})
    else:
        show_verdict(outcome.verdict)
        if outcome.folder:
            print(plain(f"\nExperiment: {outcome.folder}"))
    raise typer.Exit(outcome.verdict.exit_code)
