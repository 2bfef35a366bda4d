"""Benchmark AI agents in Proxmox containers, and learn whether a change really helped."""

TYPE_CHECKING = False  # Importing `typing` for this would slow every command and every Ansible worker.

if TYPE_CHECKING:
    from fleet.api import bench, compare, gate, load

__all__ = ["bench", "compare", "gate", "load"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'fleet' has no attribute {name!r}")
    from fleet import api

    return getattr(api, name)
