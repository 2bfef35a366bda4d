"""Install what the tests need from the machine. Standard library only: it runs before the project is installed.

Usage: python3 -m tests.lab.provision [venv | lab | tools | python38 | oldest | newest]
"""

import ctypes.util
import fcntl
import importlib.util
import os
import platform
import re
import shutil
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path

from tests.lab.wheels import wheelhouse

CACHE = Path("/var/cache/fleet-lab")
BASE = CACHE / "base-2"  # Raise the number when the image's contents change.
POWERSHELL_LAYER = CACHE / "powershell-1"
POWERSHELL = Path("/usr/local/lib/powershell")
ID_SHIFT = 100000
IMAGE_PACKAGES = "python3,python3-pip,python3-venv,openssh-server,iproute2,procps,sudo"
LAB_PROGRAMS = {
    "lxc-start": "lxc",
    "mmdebstrap": "mmdebstrap",
    "newuidmap": "uidmap",
    "ip": "iproute2",
    "ssh": "openssh-client",
    "sshd": "openssh-server",
    "tcsh": "tcsh",
}
PROJECT = Path(__file__).parents[2]
VENV = PROJECT / ".venv"
OLDEST_PYTHON, NEWEST_PYTHON = "3.11", "3.13"  # The second is the first that the newest ansible-core runs on.
TEST_PACKAGES = ("pytest>=8", "pytest-timeout", "hypothesis", "psutil")


def say(message):
    print(f"set-up: {message}", file=sys.stderr, flush=True)


def run(*command):
    """Run quietly, and show the output only on failure."""
    env = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    done = subprocess.run(
        command, env=env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        sys.exit(f"{done.stdout}\nset-up: failed: {' '.join(map(str, command))}")
    return done.stdout


def can_install():
    return os.geteuid() == 0 and shutil.which("apt-get") is not None


@contextmanager
def one_at_a_time(job):
    CACHE.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(CACHE / f"{job}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def apt_install(programs):
    """Install the packages of those programs that are missing, leaving off any service that they bring."""
    if not (packages := [package for program, package in programs.items() if not shutil.which(program)]):
        return
    services = {"lxc": ["lxc-net.service"], "openssh-server": ["ssh.service", "ssh.socket"]}
    units = [unit for package in packages for unit in services.get(package, ())]
    units = units if Path("/run/systemd/system").exists() else []
    with one_at_a_time("apt"):
        say(f"installing with apt: {' '.join(packages)}" + (f" (leaving {', '.join(units)} off)" if units else ""))
        apt = ("apt-get", "-o", "DPkg::Lock::Timeout=600", "-y")
        subprocess.run([*apt, "update"], capture_output=True)  # One unreachable third-party source must not stop us.
        if units:
            run("systemctl", "mask", "--runtime", *units)
        try:
            run(*apt, "install", "--no-install-recommends", *packages)
        finally:
            if units:
                run("systemctl", "unmask", "--runtime", *units)
                subprocess.run(["systemctl", "disable", *units], capture_output=True)


def conda_install(prefix, package):
    """Whether the package could be put under the prefix."""
    if not (client := shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")):
        say(f"skipped {package}: put it on PATH, or install micromamba so that it can come from conda-forge")
        return False
    say(f"installing {package} from conda-forge into {prefix}")
    shutil.rmtree(prefix, ignore_errors=True)
    run(client, "create", "-y", "-q", "-p", prefix, "--override-channels", "-c", "conda-forge", package)
    return True


@contextmanager
def building_layer(target):
    """Fill a folder, which then moves into place with the ids of an unprivileged container."""
    partial = target.with_suffix(".partial")
    run("rm", "-rf", "--one-file-system", partial)
    partial.mkdir()
    partial.chmod(0o755)
    yield partial
    for path in (partial, *partial.rglob("*")):
        status = path.lstat()
        if status.st_uid < ID_SHIFT:  # A hard link is met twice.
            os.lchown(path, status.st_uid + ID_SHIFT, status.st_gid + ID_SHIFT)
            if not path.is_symlink():
                path.chmod(status.st_mode)  # Changing the owner cleared set-user-id.
    partial.rename(target)


def base_image():
    with one_at_a_time("base"):
        if BASE.exists():
            return
        say(f"building the containers' base image in {BASE}, once")
        release = platform.freedesktop_os_release()
        skipped = [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("doc", "locale", "man")]
        with building_layer(BASE) as root:
            suite = release.get("UBUNTU_CODENAME") or release["VERSION_CODENAME"]
            run("mmdebstrap", "--variant=apt", f"--include={IMAGE_PACKAGES}", *skipped, suite, root)
            for key in root.glob("etc/ssh/ssh_host_*"):
                key.unlink()
            (root / "etc/resolv.conf").write_text("")
            (root / "etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
            (root / "etc/ssh/sshd_config.d/lab.conf").write_text("UsePAM no\nPasswordAuthentication no\n")
            shutil.copy(Path(__file__).with_name("init"), root / "sbin/init")


def powershell():
    with one_at_a_time("powershell"):
        program = POWERSHELL / "powershell/pwsh"
        if not program.exists() and not conda_install(POWERSHELL, "powershell"):
            return
        if not shutil.which("pwsh"):
            Path("/usr/local/bin/pwsh").symlink_to(program)
        if not POWERSHELL_LAYER.exists():
            with building_layer(POWERSHELL_LAYER) as root:
                for part in ("powershell", "lib"):
                    shutil.copytree(POWERSHELL / part, root / POWERSHELL.relative_to("/") / part, symlinks=True)
                (root / "usr/local/bin").mkdir()
                (root / "usr/local/bin/pwsh").symlink_to(program)


def wheels_layer():
    """A layer from which pip installs what the shipped tasks need, since containers cannot reach an index."""
    with one_at_a_time("wheels"):
        wheels = wheelhouse(CACHE)
        layer = wheels.with_name(f"layer-{wheels.name}")
        if not layer.exists():
            with building_layer(layer) as root:
                shutil.copytree(wheels, root / "opt/wheels")
                (root / "etc").mkdir()
                (root / "etc/pip.conf").write_text("[global]\nno-index = true\nfind-links = /opt/wheels\n")
    return layer


def template_layers():
    return [layer for layer in (wheels_layer(), POWERSHELL_LAYER, BASE) if layer.exists()]


def has_bubblewrap_overlays():
    version = re.findall(r"\d+", run("bwrap", "--version")) if shutil.which("bwrap") else []
    return [int(part) for part in version] >= [0, 11]


def lab():
    if not can_install():
        say("skipped the container lab: run `make test` as root on Debian or Ubuntu to get it")
        return
    os.umask(0o022)
    apt_install(LAB_PROGRAMS)
    base_image()
    powershell()
    wheels_layer()


def tools():
    if not can_install():
        present = {"chromium": shutil.which("chromium"), "chromedriver": shutil.which("chromedriver")}
        present |= {"pwsh": shutil.which("pwsh"), "bubblewrap 0.11 or later": has_bubblewrap_overlays()}
        for name in (name for name, found in present.items() if not found):
            say(f"the tests that need {name} will be skipped: install it, or run as root on Debian or Ubuntu")
        return
    # Ubuntu has Chromium only as a snap, which these packages fetch.
    ubuntu = platform.freedesktop_os_release()["ID"] == "ubuntu"
    browser = {"chromium": "chromium-browser", "chromedriver": "chromium-chromedriver"}
    apt_install(
        {"bwrap": "bubblewrap"} | (browser if ubuntu else {"chromium": "chromium", "chromedriver": "chromium-driver"})
    )
    if not has_bubblewrap_overlays() and conda_install(CACHE / "bubblewrap", "bubblewrap>=0.11"):
        shutil.copy(CACHE / "bubblewrap/bin/bwrap", "/usr/local/bin/bwrap")


def venv():
    if can_install() and not ctypes.util.find_library("gomp"):  # The demo model's server links to it.
        apt_install({"libgomp1": "libgomp1"})
    if (VENV / "bin/python").exists():
        return
    if importlib.util.find_spec("ensurepip") is None and can_install():  # Debian packages it separately.
        package = f"python3.{sys.version_info.minor}-venv"
        apt_install({package: package})
    say(f"making {VENV}")
    run(sys.executable, "-m", "venv", VENV)


def find_python(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    own = sys.executable if platform.python_version().startswith(f"{version}.") else None
    for python in (own, *pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")):
        if python and subprocess.run([python, "-c", "import ensurepip"], capture_output=True).returncode == 0:
            return python
    return None


def environment(name, version, *packages):
    """Make `.venv/NAME` with that Python and those packages, unless it has them. Its `installed` file lists them."""
    prefix, wanted = VENV / name, "\n".join((version, *packages))
    if (prefix / "installed").exists() and (prefix / "installed").read_text() == wanted:
        return
    shutil.rmtree(prefix, ignore_errors=True)
    if python := find_python(version):
        run(python, "-m", "venv", prefix)
    elif not conda_install(prefix, f"python={version}"):
        return
    say(f"installing packages into {prefix}")
    run(prefix / "bin/python", "-m", "pip", "install", "--no-compile", *packages)
    (prefix / "installed").write_text(wanted)


def dependencies():
    return tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]


def python38():
    """For the runner's tests."""
    environment("python3.8", "3.8", "pytest>=8", "pytest-timeout")


def oldest():
    """Every dependency at its lower bound."""
    pinned = [re.sub(r">=([^,]+).*", r"==\1", requirement) for requirement in dependencies()]
    environment("oldest", OLDEST_PYTHON, *pinned, *TEST_PACKAGES, f"--editable={PROJECT}")


def newest():
    environment("newest", NEWEST_PYTHON, *dependencies(), *TEST_PACKAGES, f"--editable={PROJECT}")


if __name__ == "__main__":
    {job.__name__: job for job in (venv, lab, tools, python38, oldest, newest)}[sys.argv[1]]()
