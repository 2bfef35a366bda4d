"""Build a writable root file system in bubblewrap's empty one, from this machine's files except private ones."""

from __future__ import annotations

import os
import stat
from contextlib import suppress

from agent_runner.isolation import kernel

HOST = "/.host"
LAUNCHERS = "/opt/fleet/bin"
CHANGES = "/run/fleet-upper/usr"
"""Shows what was written under /usr, so that finding it takes no walk through the whole system."""
PACKAGE_RECORDS = ("/var/lib/dpkg", "/var/lib/ucf", "/var/lib/pam", "/var/cache/debconf")

# Readable by all, yet a usual place for keys and passwords.
_PRIVATE = {f"{HOST}/etc/{name}" for name in ("environment", "profile.d", "ansible", "pve", "apt/auth.conf.d")}
_FOLDERS = (
    "/root /home /opt /srv /mnt /media /run /var/log/apt /var/opt /var/spool /var/mail /var/local /var/backups "
    f"/var/lib/apt/lists/partial /var/cache/apt/archives/partial /etc/profile.d {LAUNCHERS}"
)
_SHARED_FOLDERS = ("/tmp", "/var/tmp", "/run/lock", "/dev/shm")
_MOVE_MOUNT, _FROM_DESCRIPTOR, _DETACH, _AT_FDCWD = 429, 4, 2, -100


def build_rootfs(owned_usr: int | None, whole_system: bool, hidden: list[str], launchers: dict[str, str]) -> bool:
    """Returns whether /usr can be written to."""
    os.umask(0o022)
    for folder in ("/etc", *(PACKAGE_RECORDS if whole_system else ())):
        _copy_public(HOST + folder, folder)
    for folder in (*_FOLDERS.split(), *_SHARED_FOLDERS):
        os.makedirs(folder, exist_ok=True)
    for folder in _SHARED_FOLDERS:
        os.chmod(folder, 0o1777)
    os.symlink("/run", "/var/run")
    os.symlink("/run/lock", "/var/lock")
    _configure_network()
    for name, script in launchers.items():
        kernel.write(f"{LAUNCHERS}/{name}", script)
        os.chmod(f"{LAUNCHERS}/{name}", 0o755)
    try:
        _overlay_usr(owned_usr, whole_system)
        writable = True
    except OSError:
        writable = False
    for folder in filter(os.path.isdir, hidden):
        kernel.mount("tmpfs", folder, options="mode=755")
    kernel.call("umount2", HOST, _DETACH)
    os.rmdir(HOST)
    return writable


def _copy_public(source: str, target: str) -> None:
    """Copy what every user of this machine may read. The copies belong to the sandbox's root."""
    if not os.path.isdir(source):
        return
    os.makedirs(target, exist_ok=True)
    for entry in os.scandir(source):
        copy = f"{target}/{entry.name}"
        with suppress(PermissionError, FileNotFoundError):
            mode = entry.stat(follow_symlinks=False).st_mode
            if entry.path in _PRIVATE or not mode & stat.S_IROTH:
                continue
            if stat.S_ISLNK(mode):
                os.symlink(os.readlink(entry.path), copy)
            elif stat.S_ISDIR(mode) and mode & stat.S_IXOTH:
                _copy_public(entry.path, copy)
            elif stat.S_ISREG(mode):
                content = kernel.read(entry.path)
                with open(os.open(copy, os.O_WRONLY | os.O_CREAT, mode & 0o777), "wb") as file:
                    file.write(content)


def _configure_network() -> None:
    # It is often a link into the machine's /run, which is not here.
    if os.path.islink("/etc/resolv.conf") and os.path.exists(f"{HOST}/resolv.conf"):
        os.unlink("/etc/resolv.conf")
        kernel.write("/etc/resolv.conf", kernel.read(f"{HOST}/resolv.conf").decode())
    with open("/etc/hosts", "a") as hosts:
        hosts.write(f"\n127.0.1.1 {os.uname().nodename}\n")
    if os.path.isdir("/etc/apt/apt.conf.d"):
        # apt downloads as another user, and the sandbox may have only one.
        kernel.write("/etc/apt/apt.conf.d/99fleet", 'APT::Sandbox::User "root";\n')


def _overlay_usr(owned_usr: int | None, whole_system: bool) -> None:
    """Mount a writable overlay, kept in memory, on /usr. Older bubblewrap has no option for it."""
    lower, upper = f"{HOST}/lower", f"{HOST}/upper"
    mounts = [folder for folder in kernel.mount_points() if folder.startswith("/usr/")]
    if owned_usr is not None and not mounts and _attach(owned_usr, lower):
        _overlay("/usr", lower)
    else:
        _mirror_folders("/usr", f"{upper}/usr", 64 if whole_system else 2)
        _mirror_folders("/usr/local/lib", f"{upper}/usr/local/lib", 2)
        _overlay_around(mounts, "/usr")
    os.makedirs(CHANGES)
    kernel.call("mount", f"{upper}/usr", CHANGES, None, kernel.BIND, None)
    kernel.mount(None, CHANGES, kernel.REMOUNT | kernel.BIND | kernel.READ_ONLY | kernel.NO_SETUID | kernel.NO_DEVICES)


def _attach(mount: int, folder: str) -> bool:
    """Attach the mount, and say whether its files belong to the sandbox's root. Some file systems cannot map ids."""
    os.mkdir(folder)
    with suppress(OSError):
        kernel.call("syscall", _MOVE_MOUNT, mount, "", _AT_FDCWD, folder, _FROM_DESCRIPTOR)
        return os.stat(folder).st_uid == 0
    return False


def _overlay_around(mounts: list[str], folder: str) -> None:
    """A folder with a mount inside it, such as /usr/lib under WSL, cannot have an overlay and stays read-only."""
    if not any(mount.startswith(folder + "/") for mount in mounts):
        _overlay(folder, folder)
        return
    for entry in os.scandir(folder):
        if entry.is_dir(follow_symlinks=False) and os.access(entry.path, os.R_OK):
            _overlay_around(mounts, entry.path)


def _overlay(folder: str, lower: str) -> None:
    upper, work = f"{HOST}/upper{folder}", f"{HOST}/work{folder}"
    os.makedirs(upper, exist_ok=True)
    os.makedirs(work)
    kernel.mount("overlay", folder, options=f"lowerdir={lower},upperdir={upper},workdir={work},userxattr")


def _mirror_folders(source: str, target: str, depth: int) -> None:
    """Create the folders in the upper layer, whose owner counts, so that the sandbox's root can write in them."""
    with suppress(PermissionError, FileNotFoundError):
        for entry in os.scandir(source):
            if entry.is_dir(follow_symlinks=False) and entry.name != "__pycache__":
                os.makedirs(f"{target}/{entry.name}", exist_ok=True)
                if depth > 1:
                    _mirror_folders(entry.path, f"{target}/{entry.name}", depth - 1)
