# SPDX-License-Identifier: GPL-3.0-or-later
"""`launch.py ansible-playbook ...`: that command, with a quicker start. Nothing else depends on what is done here."""

import gc
import os
import sys
from types import SimpleNamespace
from typing import Any

from fleet.hosts.frames import SOCKET_VARIABLE


def main() -> None:
    gc.disable()  # Collecting while Ansible loads frees next to nothing, and takes a third of its start.
    from ansible import constants, release

    if release.__version__.startswith("2.19."):
        _load_without_paramiko()
    from ansible.cli import playbook

    if SOCKET_VARIABLE in os.environ:
        # Ansible would poll the relay's workers every millisecond for the whole run. Only ansible.cfg can set this.
        constants.DEFAULT_INTERNAL_POLL_INTERVAL = 0.02
    gc.freeze()  # Collecting would copy these objects' pages into every worker.
    gc.enable()
    playbook.main(sys.argv[1:])


def _load_without_paramiko() -> None:
    """2.19 imports paramiko, and every kind of connection, before it forks. A worker can import the one that it needs.

    This saves a tenth of the start. It uses Ansible's internals, so it is kept to that one version.
    """
    modules: dict[str, Any] = sys.modules
    modules["paramiko"] = None
    from ansible.cli import playbook  # noqa: F401  It must be the first of these to load.
    from ansible.executor import playbook_executor
    from ansible.plugins.loader import connection_loader

    del modules["paramiko"]
    modules.pop("ansible.module_utils.compat.paramiko", None)
    playbook_executor.connection_loader = SimpleNamespace(
        all=lambda **how: [connection_loader.get(name, **how) for name in ("ssh", "local")]
    )


if __name__ == "__main__":
    main()
