# SPDX-License-Identifier: GPL-3.0-or-later
"""The connection of every host that was not chosen. `--limit` alone would let `delegate_to` reach one."""

from typing import Any, NoReturn

from ansible.errors import AnsibleError
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: refused
short_description: Refuse to reach a host that fleet did not choose
description: Fails every task that is delegated to such a host.
author: fleet
"""


class Connection(ConnectionBase):  # type: ignore[misc]
    transport = "refused"

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise AnsibleError("it is delegated to a host that is not among the chosen ones, and fleet touches no other")

    _connect = exec_command = put_file = fetch_file = _refuse

    def close(self) -> None:
        """Nothing was opened."""
