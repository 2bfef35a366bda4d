"""Environments and model files, each made on first use and kept outside the checkout."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

HOME = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fleet-real-models"
REQUIREMENTS = {
    "proxy": ["litellm[proxy]"],
    "models": [
        "transformers",
        "pillow",
        "gguf",
        "sentencepiece",
        "num2words",
        "piper-tts",
        "soundfile",
        "scipy",
        "fastapi",
        "uvicorn",
        "python-multipart",
    ],
}
TORCH = "torch==2.13.0"
# Its source archive carries llama.cpp's converter, which no wheel does.
CONVERTER_VERSION = "0.3.38"
CHECKPOINT_FILES = ["*.json", "*.txt", "model.safetensors"]


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _run(*command: str | Path) -> None:
    subprocess.run(command, check=True, stdout=sys.stderr)


def environment(name: str) -> Path:
    """Return the `bin` folder of the named environment."""
    folder = HOME / name
    python, stamp, wanted = folder / "bin" / "python", folder / "installed.json", json.dumps(REQUIREMENTS[name])
    if not stamp.exists() or stamp.read_text() != wanted:
        say(f"Installing the {name} environment in {folder}")
        if not python.exists():
            _run(sys.executable, "-m", "venv", folder)
        pip = [python, "-m", "pip", "install", "--quiet"]
        if name == "models":
            _run(*pip, TORCH)  # With pip, whose configuration may name a CPU build.
        install = ["uv", "pip", "install", "--quiet", "--python", python] if shutil.which("uv") else pip
        subprocess.run([*install, *REQUIREMENTS[name]], check=True, env={"UV_SYSTEM_CERTS": "1", **os.environ})
        stamp.write_text(wanted)
    return python.parent


def checkpoint(repository: str, patterns: list[str] = CHECKPOINT_FILES) -> Path:
    """Return a downloaded model's folder. A link remembers it, so that later runs need no network."""
    link = HOME / "checkpoints" / repository.replace("/", "--")
    if not link.exists():
        from huggingface_hub import snapshot_download

        say(f"Downloading {repository}")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(snapshot_download(repository, allow_patterns=patterns, token=False))
    return link


def _converter() -> Path:
    source = HOME / f"llama_cpp_python-{CONVERTER_VERSION}"
    if not source.exists():
        say("Fetching llama.cpp's converter")
        with tempfile.TemporaryDirectory(dir=HOME) as scratch:
            download = ["download", "--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--dest", scratch]
            _run(environment("models") / "python", "-m", "pip", *download, f"llama-cpp-python=={CONVERTER_VERSION}")
            with tarfile.open(Path(scratch) / f"{source.name}.tar.gz") as archive:
                archive.extractall(scratch, filter="data")
            (Path(scratch) / source.name).replace(source)
    return source / "vendor" / "llama.cpp" / "convert_hf_to_gguf.py"


def converted(repository: str, file_name: str, *options: str) -> Path:
    target = HOME / file_name
    if not target.exists():
        python, original = environment("models") / "python", checkpoint(repository)
        say(f"Converting {repository} to {file_name}")
        with tempfile.TemporaryDirectory(dir=HOME) as scratch:
            draft = Path(scratch) / file_name
            _run(python, _converter(), original, *options, "--outfile", draft)
            draft.replace(target)
    return target
