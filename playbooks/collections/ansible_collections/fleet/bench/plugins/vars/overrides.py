# SPDX-License-Identifier: GPL-3.0-or-later
"""What fleet resolved for a host. Only a vars plug-in can outrank the user's `host_vars` files."""

import os
from typing import Any

from ansible import constants
from ansible.inventory.host import Host
from ansible.plugins.vars import BaseVarsPlugin

from fleet.hosts.frames import OVERRIDES, TARGETS_VARIABLE

DOCUMENTATION = """
name: overrides
short_description: The connection variables that fleet resolved
description: Gives each chosen host its address, user and key. While a user's playbook runs, it bars all other hosts.
author: fleet
"""


class VarsModule(BaseVarsPlugin):  # type: ignore[misc]
    is_stateless = True

    def get_vars(self, loader: Any, path: str, entities: list[Any]) -> dict[str, Any]:
        for host in (entity for entity in entities if isinstance(entity, Host)):
            if OVERRIDES in host.vars:
                return dict(host.vars[OVERRIDES])
            if TARGETS_VARIABLE in os.environ and host.name not in constants.LOCALHOST:
                return {"ansible_connection": "fleet.bench.refused"}
        return {}
