"""Interpreters installed outside /usr, and the folders that a sandbox must see to run them."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

_SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"


@dataclass(frozen=True, slots=True)
class Interpreter:
    name: str
    binds: tuple[tuple[Path, str], ...]
    """Each path on this machine, and where it appears in the sandbox."""
    program: str
    variables: tuple[tuple[str, str], ...] = ()

    @property
    def launcher(self) -> str:
        assignments = "".join(f"{name}={shlex.quote(value)} " for name, value in self.variables)
        return f'#!/bin/sh\n{assignments}exec {shlex.quote(self.program)} "$@"\n'


def system_program(name: str) -> str | None:
    found = shutil.which(name, path=_SYSTEM_PATH)
    real = found and os.path.realpath(found)
    return real if real and real.startswith("/usr/") else None


def outside_interpreters() -> list[Interpreter]:
    """The interpreters that /usr lacks: PowerShell from the user's PATH, and the Python that runs fleet."""
    found = []
    if not system_program("python3"):
        found.append(_from_prefix("python3", Path(sys.executable).resolve(), Path(sys.base_prefix).resolve()))
    if not system_program("pwsh") and (pwsh := shutil.which("pwsh")):
        program = Path(pwsh).resolve()
        prefix = next((folder for folder in program.parents if (folder / "conda-meta").is_dir()), None)
        if prefix:
            found.append(_from_prefix("pwsh", program, prefix))
        elif (program.parent / "pwsh.dll").exists() and not Path.home().is_relative_to(program.parent):
            found.append(Interpreter("pwsh", ((program.parent, "/opt/fleet/pwsh"),), f"/opt/fleet/pwsh/{program.name}"))
    return found


def _from_prefix(name: str, program: Path, prefix: Path) -> Interpreter:
    """A prefix may also hold other environments, and settings with tokens, so only its program folders are mounted."""
    inside = f"/opt/fleet/{name}"
    relative = Path(os.path.relpath(program, prefix))
    parts = sorted({"bin", "lib", "powershell", relative.parts[0]})
    binds = tuple((prefix / part, f"{inside}/{part}") for part in parts if (prefix / part).exists())
    variables = [("LD_LIBRARY_PATH", f"{inside}/lib")] if name == "python3" else []
    if (prefix / "lib/dotnet").is_dir():
        variables.append(("DOTNET_ROOT", f"{inside}/lib/dotnet"))
    return Interpreter(name, binds, f"{inside}/{relative}", tuple(variables))
