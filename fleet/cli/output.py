"""What every command shares: common options, and printing that keeps text as text."""

import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from rich.console import Console


def _log_to_stderr(context: typer.Context, wanted: bool) -> None:
    if wanted:
        import logging

        from fleet.log import MESSAGES, logging_to

        handler = logging.StreamHandler()
        handler.addFilter(lambda record: record.name != MESSAGES)  # These are printed anyway.
        context.with_resource(logging_to(handler))


Verbose = Annotated[
    bool, typer.Option("--verbose", "-v", callback=_log_to_stderr, help="Write a log to standard error.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document, and nothing else.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The results folder.")]
InventoryPath = Annotated[
    Path | None,
    typer.Option("--inventory", "-i", metavar="PATH", help="Default: FLEET_INVENTORY, then inventory/hosts.yml."),
]
User = Annotated[str | None, typer.Option(metavar="NAME", help="The SSH user. Default: the inventory's, then root.")]
PrivateKey = Annotated[Path | None, typer.Option(metavar="PATH", help="The SSH key. Default: your SSH configuration.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A result file, run folder, `latest[:SUITE]` or label.")]
Timeout = Annotated[
    float | None,
    typer.Option(metavar="S", help="The most that a model may take from its first token. Default: no limit."),
]
EndpointAgain = Annotated[
    str | None, typer.Option(metavar="URL", help="Only for a URL that holds credentials, which are not stored.")
]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def plain(text: object) -> str:
    """Text from a user, model or host, without the characters that would steer a terminal."""
    return _CONTROL.sub("\ufffd", str(text))


def console(stderr: bool = False) -> "Console":
    """A console that reads no markup in strings; style with `rich.text.Text`."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    """Progress and notes go to standard error."""
    sys.stderr.write(plain(message) + "\n")  # In one piece, since several threads speak.


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))
