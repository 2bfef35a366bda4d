"""Start a real LiteLLM proxy in front of small real models.

With a command after `--`, run it with FLEET_ENDPOINT and FLEET_API_KEY set. Without one, run the shipped suites and
print their scores. Besides the chosen models the proxy lists `down`, which is dead, and `primary`, which is dead and
falls back to `chat`.
"""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from benchmarks.real_models.install import environment, say
from benchmarks.real_models.scores import TRIALS, print_scores
from benchmarks.real_models.stack import MODELS, backend, started
from fleet.errors import InputError, OutageError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.real_models", description=__doc__)
    parser.add_argument("--model", action="append", choices=MODELS, help="start only this model; may repeat")
    suites = sorted({trial.suite for trial in TRIALS})
    parser.add_argument(
        "--suite", action="append", choices=suites, metavar="NAME", help="score only this suite; may repeat"
    )
    parser.add_argument("--host", default="127.0.0.1", help="the proxy's address, such as the lab's LAB_ADDRESS")
    parser.add_argument("--threads", type=int, help="threads for each llama.cpp model (half the cores; all for vision)")
    parser.add_argument("--out", type=Path, default=Path("results"), help="results folder (results)")
    parser.add_argument("--setup-only", action="store_true", help="download and install, and start nothing")
    parser.add_argument("command", nargs="*")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the servers are stopped then too.
    names = [name for name in MODELS if name in (options.model or MODELS)]
    if options.setup_only:
        environment("proxy")
        for name in names:
            backend(name)
        return 0
    trials = [t for t in TRIALS if t.models <= set(names) and (not options.suite or t.suite in options.suite)]
    if not options.command:
        names = [name for name in names if any(name in trial.models for trial in trials)]
        if not names:
            parser.error("no suite runs on these models alone; leave out --model")
    with started(names, options.host, options.threads) as proxy:
        env = os.environ | {"FLEET_ENDPOINT": proxy.url, "FLEET_API_KEY": proxy.key}
        if options.command:
            return subprocess.run(options.command, env=env, check=False).returncode
        return print_scores(trials, env, options.out)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (InputError, OutageError, OSError, subprocess.CalledProcessError) as error:
        say(str(error))
        sys.exit(2 if isinstance(error, InputError) else 3)
    except KeyboardInterrupt:
        sys.exit(130)
