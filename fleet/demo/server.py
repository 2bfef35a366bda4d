"""llama.cpp's server in a child process, where its log, signal handlers and crashes cannot reach ours.

The child writes its address to standard output, and serves until its standard input closes. It therefore also ends
when its parent is killed.
"""

import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass

from fleet.errors import OutageError

_START_TIMEOUT_S = 180


@dataclass(frozen=True)
class ServerSettings:
    weights: str
    name: str
    slots: int = 1
    context: int = 2048
    threads: int | None = None
    chat_template: str = ""
    embeddings: bool = False


@contextmanager
def running(settings: ServerSettings) -> Iterator[str]:
    """Yield the server's base URL. Raises OutageError if it does not start."""
    command = [sys.executable, "-P", "-m", __name__, json.dumps(asdict(settings))]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True, start_new_session=True
        ) as child,
    ):
        try:
            assert child.stdout is not None
            answered, _, _ = select.select([child.stdout], [], [], _START_TIMEOUT_S)
            address = child.stdout.readline().strip() if answered else ""
            if not address:
                log.seek(0)
                last_lines = log.read().decode(errors="replace").strip().splitlines()[-1:]
                raise OutageError(
                    f"The server for {settings.name} did not start: {''.join(last_lines) or 'it gave no reason'}. "
                    f"If {settings.weights} is damaged, delete it and run the command again."
                )
            yield f"{address}/v1"
        finally:
            child.kill()


def _serve_until_input_closes(settings: ServerSettings) -> None:
    import xllamacpp

    to_parent = os.dup(1)
    os.dup2(2, 1)
    params = xllamacpp.CommonParams()
    params.model.path, params.model_alias = settings.weights, {settings.name}
    params.hostnames, params.port = ["127.0.0.1"], 0
    params.offline, params.ui, params.verbosity = True, False, 1
    params.n_parallel, params.n_ctx = settings.slots, settings.slots * settings.context
    params.cache_ram_mib = 0  # Else it keeps up to 8 GiB of old prompts.
    params.chat_template = settings.chat_template
    params.embedding = settings.embeddings
    # The threads wait for each other by spinning, so they crawl unless cores are left for the agents.
    threads = settings.threads or max(1, min(8, (os.cpu_count() or 1) // 2))
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = threads
    server = xllamacpp.Server(params)
    os.write(to_parent, f"{server.listening_address}\n".encode())
    sys.stdin.read()
    os._exit(0)  # An orderly shutdown would wait for replies that nobody is left to read.


if __name__ == "__main__":
    _serve_until_input_closes(ServerSettings(**json.loads(sys.argv[1])))
