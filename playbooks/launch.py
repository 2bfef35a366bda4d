# SPDX-License-Identifier: GPL-3.0-or-later
"""`launch.py ansible-playbook ...`: that command, without start-up work and polling that a relay has no use for."""

import gc
import sys
from types import SimpleNamespace
from typing import Any


def main() -> None:
    gc.disable()
    # Ansible imports paramiko just to see whether it is there. A connection that needs it imports it later.
    modules: dict[str, Any] = sys.modules
    modules["paramiko"] = None
    from ansible import constants
    from ansible.cli import playbook
    from ansible.executor import playbook_executor
    from ansible.plugins.loader import connection_loader

    del modules["paramiko"]
    modules.pop("ansible.module_utils.compat.paramiko", None)

    # It would load every kind of connection before forking. The others are loaded by the workers that use them.
    playbook_executor.connection_loader = SimpleNamespace(
        all=lambda **how: [connection_loader.get(name, **how) for name in ("ssh", "local")]
    )
    # It would look in on each worker every millisecond, for the whole run. No environment variable sets this.
    constants.DEFAULT_INTERNAL_POLL_INTERVAL = 0.02
    gc.freeze()  # Collecting would copy these objects' pages into every worker.
    gc.enable()
    playbook.main(sys.argv[1:])


if __name__ == "__main__":
    main()
