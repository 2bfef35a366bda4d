import argparse
import os
import subprocess
import sys
from contextlib import suppress

from tests.support.endpoint.server import ScriptedEndpoint


def main():
    parser = argparse.ArgumentParser(description="Serve the scripted endpoint, alone or while a command runs.")
    parser.add_argument("--bind", default=os.environ.get("LAB_ADDRESS", "127.0.0.1"))
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--flavour", default="litellm", choices=["litellm", "llama", "openai"])
    parser.add_argument("--model", action="append", metavar="NAME[=ACCURACY]")
    parser.add_argument("--suite", action="append", default=[], help="answer this suite's cases")
    parser.add_argument("--key")
    parser.add_argument("--default", default="OK")
    parser.add_argument("--delay", type=float, default=0)
    parser.add_argument("--limits", action="store_true", help="cut answers off at max_tokens")
    parser.add_argument("command", nargs="*", help="run this with FLEET_ENDPOINT set")
    options = vars(parser.parse_args())
    suites, command = options.pop("suite"), options.pop("command")
    models = [model.partition("=") for model in options.pop("model") or ["scripted"]]
    accuracy = {name: float(share or 1) for name, _, share in models}
    with ScriptedEndpoint(accuracy, accuracy=accuracy, log=False, **options).learn(*suites) as server:
        if command:
            sys.exit(subprocess.call(command, env=os.environ | {"FLEET_ENDPOINT": server.url}))
        print(server.url, flush=True)
        with suppress(KeyboardInterrupt):
            server.closing.wait()


main()
