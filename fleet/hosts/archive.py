"""The runner as one zipapp, and the command that unpacks and calls it on a host."""

import io
import shlex
import zipfile
import zlib
from functools import cache
from pathlib import Path

import agent_runner

# Reads the archive from standard input when it is sent along. The folder must be this user's alone.
_BOOT = """import os,sys,zlib
d,n=sys.argv[1],int(sys.argv[2]);p=d+"/runner.pyz"
if sys.version_info<(3,8):sys.exit("its Python is %s, and the runner needs 3.8 or later"%sys.version.split()[0])
if n:os.makedirs(d,0o700,True)
if not os.path.isdir(d):sys.exit("its work folder is gone")
s=os.lstat(d)
if s.st_uid!=os.getuid() or s.st_mode&0o77:sys.exit(d+" is not private")
z=n and zlib.decompress(sys.stdin.buffer.read(n))
if n and not(os.path.exists(p) and open(p,"rb").read()==z):
 with open(p+str(os.getpid()),"wb") as f:f.write(z)
 os.replace(f.name,p)
sys.path.insert(0,p)
import agent_runner.__main__"""


@cache
def zipapp() -> bytes:
    """The runner's zip archive, compressed for sending."""
    package = Path(agent_runner.__file__).parent
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        sources = {str(path.relative_to(package.parent)): path.read_bytes() for path in sorted(package.rglob("*.py"))}
        for name, source in {"__main__.py": b"import agent_runner.__main__\n", **sources}.items():
            archive.writestr(zipfile.ZipInfo(name), source)
    return zlib.compress(buffer.getvalue())  # As a whole, it packs a quarter smaller than file by file.


def boot_command(folder: str, archive_size: int) -> str:
    """Starts the runner in `folder`. Standard input begins with that many bytes of `zipapp()`; 0 if it is there."""
    return f"${{FLEET_PYTHON:-python3}} -IS -c {shlex.quote(_BOOT)} {shlex.quote(folder)} {archive_size}"
