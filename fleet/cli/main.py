"""The `fleet` command: its table of commands, and how errors leave it."""

import gc
import importlib
import os
import signal
import sys
from typing import Annotated

import typer

from fleet.errors import FleetError

# Each module holds `command`: a function, or a `typer.Typer` of sub-commands. Modules import their work when it runs.
COMMANDS = (
    "demo",
    "init",
    "doctor",
    "bench",
    "resume",
    "compare",
    "report",
    "gate",
    "experiment",
    "regrade",
    "review",
    "verify",
    "suite",
    "sandbox",
)

_HELP = """Benchmark AI agents in Proxmox containers, and learn whether a change really helped.

\b
Examples:
  fleet demo
  fleet bench --vmids 200-204 --suite vision-ocr
  fleet gate --baseline before --candidate after
"""


def _show_version(wanted: bool) -> None:
    if wanted:
        from fleet import __version__

        print(f"fleet {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Gives the top level its options."""


def build(names: tuple[str, ...] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        name="fleet",
        help=_HELP,
        callback=_options,
        no_args_is_help=True,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in names:
        command = importlib.import_module(f"fleet.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main() -> None:
    # Modules, cases and rows are many and live long, so the default would walk them again and again for nothing.
    gc.set_threshold(100_000, 20, 100)
    asked = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    # SIGTERM and a closed terminal stop the work as Ctrl-C does, unless nohup was meant.
    ending = [signal.SIGINT, signal.SIGTERM]
    ending += [] if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN else [signal.SIGHUP]
    try:
        for number in ending:
            signal.signal(number, signal.default_int_handler)
        build(asked or COMMANDS)(prog_name="fleet")
    except FleetError as error:
        _exit_with(str(error), error.exit_code)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os._exit(141)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _exit_with(f"{where}{error.strerror or error}. Fix that and run the command again.", 3)
    finally:
        gc.freeze()  # Python would otherwise walk them all once more as it exits.
        for number in ending:  # Nothing is left to save, and Python's last steps would answer with a traceback.
            signal.signal(number, signal.SIG_DFL)


def _exit_with(message: str, code: int) -> None:
    from fleet.cli.output import plain

    print(f"fleet: {plain(message)}", file=sys.stderr)
    sys.exit(code)
