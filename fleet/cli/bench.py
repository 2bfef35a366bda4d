"""`fleet bench`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from fleet.cli.output import InventoryPath, Json, Out, PrivateKey, Timeout, User, Verbose, plain, print_json

if TYPE_CHECKING:
    from fleet.engine.options import BenchOptions
    from fleet.engine.outline import Outline
    from fleet.hosts.ansible import Ansible
    from fleet.results.config import TaskAgent


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def command(
    suite: Annotated[
        list[str], _option("PATH", "A suite file, a shipped suite's name or a folder of tasks; may repeat.")
    ],
    vmids: Annotated[str | None, _option("RANGE", "Agents by VMID, such as 200-204,210.")] = None,
    hosts: Annotated[str | None, _option("PATTERN", "Agents by Ansible pattern.")] = None,
    local: Annotated[int | None, _option("N", "N agents on this machine.")] = None,
    inventory: InventoryPath = None,
    endpoint: Annotated[
        str | None, _option("URL", "As the agents reach it. Default: the inventory, then FLEET_ENDPOINT.")
    ] = None,
    model: Annotated[
        list[str] | None, _option("NAME", "Overrides the inventory; repeat it to run each on each agent.")
    ] = None,
    param: Annotated[
        list[str] | None, _option("NAME=VALUE", "A request parameter, such as temperature=0.7; may repeat.")
    ] = None,
    repeats: Annotated[int, _option("K", "Attempts at each case.")] = 1,
    max_retries: Annotated[int, _option("N", "Further tries after a transport fault, 429 or 5xx.")] = 1,
    timeout: Timeout = None,
    concurrency: Annotated[
        int | None, _option("N", "Requests in flight over the fleet. Default: one per agent.")
    ] = None,
    mix_models: Annotated[bool, typer.Option("--mix-models", help="Let models on one endpoint run at once.")] = False,
    shard: Annotated[bool, typer.Option("--shard", help="Split the cases among identical agents.")] = False,
    no_stream: Annotated[
        bool, typer.Option("--no-stream", help="Ask for whole replies; no first-token times.")
    ] = False,
    sandboxes: Annotated[
        str | None, _option("RANGE", "Where untrusted work runs. Default: the inventory's, or bubblewrap.")
    ] = None,
    agent: Annotated[str, _option("KIND", "For tasks: shell, command, oracle or nop.")] = "shell",
    max_steps: Annotated[int, _option("N", "The shell agent's steps in one task.")] = 30,
    max_task_tokens: Annotated[int, _option("N", "The shell agent's tokens in one task.")] = 200_000,
    judge_model: Annotated[str | None, _option("NAME", "The model for `judge` checks.")] = None,
    stt_model: Annotated[str | None, _option("NAME", "The model that transcribes generated speech.")] = None,
    vision_model: Annotated[str | None, _option("NAME", "The model that is asked about generated images.")] = None,
    chunk_seconds: Annotated[
        float | None, _option("S", "Cut long audio at quiet points, to about this length.")
    ] = None,
    embedding_dim: Annotated[int | None, _option("N", "The vector size to insist on.")] = None,
    index_time_s: Annotated[float | None, _option("S", "An indexing time measured elsewhere, to record.")] = None,
    historical_metrics_file: Annotated[
        Path | None, _option("PATH", "Earlier retrieval metrics, to show deltas.")
    ] = None,
    before: Annotated[Path | None, _option("PLAYBOOK", "An Ansible playbook to run on the hosts first.")] = None,
    after: Annotated[Path | None, _option("PLAYBOOK", "An Ansible playbook to run on them at the end.")] = None,
    user: User = None,
    private_key: PrivateKey = None,
    out: Out = Path("results"),
    label: Annotated[str | None, _option("NAME", "A name by which other commands find this run.")] = None,
    fail_under: Annotated[
        float | None, typer.Option(metavar="PERCENT", min=0, max=100, help="Exit 1 if any agent passes less.")
    ] = None,
    metric: Annotated[list[Path] | None, _option("SCRIPT", "Aggregate rewards with `SCRIPT -i IN -o OUT` too.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan, and run nothing.")] = False,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Run suites on agents, and show them side by side.

    \b
    Examples:
      fleet bench --vmids 200-204 --suite suites/vision-ocr.json
      fleet bench --local 2 --suite basic-reasoning --endpoint http://litellm.example:4000
      fleet bench --suite code-generation --model small --model large --repeats 3
    """
    from fleet.hosts.ansible import Ansible, default_inventory

    # Ansible takes longer to load than all the rest, so it is started before the rest is even imported.
    with Ansible(default_inventory(inventory), hosts, user, private_key) as ansible:
        from fleet.agents.profile import parse_param_options
        from fleet.engine.arguments import options_from

        options = options_from(
            suite,
            vmids=vmids,
            hosts=hosts,
            local=local,
            inventory=inventory,
            sandboxes=sandboxes,
            user=user,
            private_key=private_key,
            endpoint=endpoint,
            model=model or (),
            out=out,
            label=label,
            historical_metrics_file=historical_metrics_file,
            params=parse_param_options(param or ()),
            before=before,
            after=after,
            repeats=repeats,
            max_retries=max_retries,
            timeout=timeout,
            concurrency=concurrency,
            mix_models=mix_models,
            shard=shard,
            stream=not no_stream,
            agent=cast("TaskAgent", agent),
            max_steps=max_steps,
            max_task_tokens=max_task_tokens,
            judge_model=judge_model,
            stt_model=stt_model,
            vision_model=vision_model,
            chunk_seconds=chunk_seconds,
            embedding_dim=embedding_dim,
            index_time_s=index_time_s,
        )
        options = replace(options, needs_quality=fail_under is not None)
        if dry_run:
            from fleet.engine.bench import dry_run as outline

            _show_outline(outline(options, ansible), json)
            return
        code = run_and_show(options, json, fail_under, ansible, metric or ())
    raise typer.Exit(code)


def run_and_show(
    options: "BenchOptions",
    json: bool = False,
    fail_under: float | None = None,
    ansible: "Ansible | None" = None,
    metrics: Sequence[Path] = (),
) -> int:
    from fleet.cli.progress import watching
    from fleet.engine.bench import bench

    if metrics:
        from fleet.analysis.compare.metrics import check_metric

        for script in metrics:
            check_metric(script)
    with watching() as listen:
        runs = bench(options, on_event=listen, ansible=ansible)
    from fleet.cli.outcome import show_runs  # Not before now, since this can load while Ansible winds down.

    return show_runs(runs, json, fail_under, metrics)


def _show_outline(outline: "Outline", as_json: bool) -> None:
    if as_json:
        print_json(outline.model_dump(mode="json"))
        return
    lines = ["Agents:"]
    for agent in outline.agents:
        profile = agent.profile
        what = " ".join(profile.command or ()) or f"{profile.model or 'the only model'} at {profile.endpoint}"
        problem = f" (cannot run: {outline.problems[agent.host]})" if agent.host in outline.problems else ""
        lines.append(f"  {agent.name}{f' ({agent.vmid})' if agent.vmid else ''}: {what}{problem}")
    for suite in outline.suites:
        lines.append(f"\n{suite.suite}: {suite.modality}, {suite.cases} cases, {suite.rows} rows")
        lines += [f"  wave {n}: {', '.join(w.agents)}: {w.what}, in {w.where}" for n, w in enumerate(suite.waves, 1)]
    print(plain("\n".join([*lines, "\nNothing was run."])))
