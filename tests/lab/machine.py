"""Turn the lab's namespaces into a small site: a bridge, a private home for root, and the node's sshd."""

import os
import shutil
from pathlib import Path

from tests.lab.containers import BRIDGE
from tests.lab.provision import ID_SHIFT
from tests.lab.system import ip, new_ssh_key, sh

SSHD_CONFIG = """\
ListenAddress {address}
HostKey {node}/host_key
AuthorizedKeysFile {node}/authorized_keys
PidFile none
StrictModes no
PasswordAuthentication no
KbdInteractiveAuthentication no
MaxStartups 300
SetEnv PATH={node}/bin:/usr/sbin:/usr/bin:/sbin:/bin
Subsystem sftp internal-sftp
"""


def prepare_mounts(folder, home, node_address):
    """These mounts are seen only inside the lab; the machine's own files stay as they are."""
    (parked := folder / "cgroup").mkdir()
    sh("mount", "--rbind", "/sys/fs/cgroup", parked)
    sh("mount", "-t", "sysfs", "sysfs", "/sys")  # LXC looks for the bridge there.
    sh("mount", "--move", parked, "/sys/fs/cgroup")
    sh("mount", "-t", "tmpfs", "-o", "mode=755", "tmpfs", "/run")
    Path("/run/sshd").mkdir()
    others = [line for line in Path("/etc/passwd").read_text().splitlines(True) if not line.startswith("root:")]
    replaced = {
        "passwd": f"root:*:0:0:root:{home}:/bin/sh\n" + "".join(others),  # OpenSSH ignores HOME and looks here.
        "shadow": "root:*:::::::\n",  # The node's sshd would refuse a locked account.
        "subuid": f"root:{ID_SHIFT}:65536\n",
        "subgid": f"root:{ID_SHIFT}:65536\n",
        "hosts": f"127.0.0.1 localhost {os.uname().nodename}\n::1 localhost\n{node_address} pve\n",
    }
    for name, text in replaced.items():
        (folder / name).write_text(text)
        sh("mount", "--bind", folder / name, f"/etc/{name}")


def prepare_network(*addresses):
    ip(
        "link set lo up",
        f"link add {BRIDGE} address 02:00:00:00:00:01 up type bridge",
        *(f"address add {address}/16 dev {BRIDGE}" for address in addresses),
    )


def start_node(folder, address, public_key, containers):
    """Start an sshd whose PATH has `pct`, and return its host key."""
    node = folder / "node"
    (node / "bin").mkdir(parents=True)
    pct = Path(__file__).with_name("pct").read_text().replace("@CONTAINERS@", str(containers))
    (node / "bin/pct").write_text(pct)
    (node / "bin/pct").chmod(0o755)
    (node / "authorized_keys").write_text(public_key)
    (node / "sshd_config").write_text(SSHD_CONFIG.format(address=address, node=node))
    host_key = new_ssh_key(node / "host_key")
    sh(shutil.which("sshd"), "-f", node / "sshd_config")
    return host_key
