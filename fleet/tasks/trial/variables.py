"""A task's environment variables, some of which come from the controller's."""

import os
import re
from collections.abc import Mapping, Sequence

from fleet.tasks.facts import TrialError

Env = dict[str, str | int]
"""A number stands for the secret at that index in `Variables.secrets`."""

_REFERENCE = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}", re.DOTALL)
_CREDENTIAL = re.compile(r"KEY|TOKEN|SECRET|PASS|CREDENTIAL|AUTH|^PROXMOX_|^FLEET_", re.IGNORECASE)


class Variables:
    """A task is someone else's code, so it gets a credential only if the user exports one for tasks."""

    def __init__(self, withheld: Sequence[str]) -> None:
        self.secrets: list[str] = []
        self._withheld = withheld

    def resolve(self, declared: Mapping[str, str]) -> Env:
        return {name: self._value(text) for name, text in declared.items()}

    def _value(self, text: str) -> str | int:
        reference = _REFERENCE.fullmatch(text)
        if not reference:
            return text
        name, default = reference.groups()
        if (granted := os.environ.get(f"FLEET_TASK_{name}")) is not None:
            if not (_CREDENTIAL.search(name) or self._is_secret(granted)):
                return granted
            if granted not in self.secrets:
                self.secrets.append(granted)
            return self.secrets.index(granted)
        value = os.environ.get(name)
        if value is not None and not (_CREDENTIAL.search(name) or self._is_secret(value)):
            return value
        if default is None:
            raise TrialError("environment", f"the task asks for ${{{name}}}. Export FLEET_TASK_{name} to give it one")
        return default

    def _is_secret(self, value: str) -> bool:
        return bool(re.search(r"://[^/]*@", value)) or any(len(s) >= 6 and s in value for s in self._withheld)
