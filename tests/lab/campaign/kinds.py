"""The kinds of run that a round may disturb. Each case's id is in its prompt, so that the endpoint can count it."""

import json
import re
from dataclasses import dataclass, field

from tests.support.endpoint import Say, media
from tests.support.tasks import write_task

CASE = re.compile(r"case-\d+")
AGENT = """
import http.client, json, os, sys
key, url = os.environ["FLEET_API_KEY"], os.environ["FLEET_ENDPOINT"].split("/")
if sys.argv[2] == "litter":
    open("/srv/litter", "w").close()
    os.system("setsid sleep 4321 < /dev/null > /dev/null 2>&1 &")
server = http.client.HTTPConnection(url[2])
ask = {"model": "scripted", "messages": [{"role": "user", "content": sys.stdin.read()}]}
headers = {"Authorization": "Bearer " + key, "Agent": sys.argv[1]}
server.request("POST", "/v1/chat/completions", json.dumps(ask), headers)
print("using", key, file=sys.stderr)
try:
    print(json.load(server.getresponse())["choices"][0]["message"]["content"], "with", key)
except Exception as error:
    sys.exit(repr(error))
"""


@dataclass(frozen=True)
class Kind:
    suite: dict | None
    """None for a folder of tasks."""
    vmids: tuple[int, ...]
    options: tuple[str, ...] = ()
    command: str | None = None
    """For a command agent: `litter` if it is to leave a file and a process in its sandbox, or `live`."""
    sandboxes: bool = False
    pictures: dict[str, str] = field(default_factory=dict)

    def profile(self, vmid):
        if not self.command:
            return {"fleet_model": "scripted"}
        argv = ["python3", "-IS", "-c", AGENT, f"agent-{vmid}", self.command]
        return {"fleet_command": argv, "fleet_live": self.command == "live"}

    def write(self, folder):
        if self.suite is None:
            for n in (1, 2):
                instruction = {"instruction.md": f"case-{n}: put {n} + 100 in the file `answer`."}
                write_task(folder / "tasks" / f"case-{n}", test=f"grep -qx {n + 100} answer", files=instruction)
            return folder / "tasks"
        for name, prompt in self.pictures.items():
            (folder / name).write_bytes(media.picture(prompt, (96, 96)))
        (folder / "suite.json").write_text(json.dumps(self.suite))
        return folder / "suite.json"


def _cases(count, fields):
    return [{"id": f"case-{n}", **fields(n)} for n in range(count)]


def _sum(n):
    return {"prompt": f"case-{n}: what is {n} + 100?", "expected_contains": [str(n + 100)]}


def _code(n):
    test = {
        "language": "python",
        "exec": f"import time; time.sleep(0.1); assert answer() == {n + 100}",
        "timeout_s": 60,
    }
    return {"prompt": f"case-{n}: write answer() in Python.", "code": test}


def _query(n):
    return {"query": f"case-{n} topic{n}", "relevant": [f"d{n + (n % 3 == 2)}"]}


KINDS = {
    "text": Kind({"cases": _cases(12, _sum)}, (200, 201), ("--concurrency", "4")),
    "vision": Kind(
        {"cases": _cases(6, lambda n: {**_sum(n), "image": f"{n}.png"})},
        (200, 201),
        ("--no-stream",),
        pictures={f"{n}.png": str(n) for n in range(6)},
    ),
    "shard": Kind({"cases": _cases(21, _sum)}, (200, 201, 202), ("--shard",)),
    "code": Kind({"cases": _cases(4, _code)}, (200, 201), sandboxes=True),
    "sandboxed command": Kind({"cases": _cases(4, _sum)}, (200, 201), command="litter", sandboxes=True),
    "live command": Kind({"cases": _cases(5, _sum)}, (200, 201), command="live"),
    "tasks": Kind(None, (200,), sandboxes=True),
    "embeddings": Kind(
        {"k": 1, "corpus": [{"id": f"d{n}", "text": f"topic{n}"} for n in range(90)], "cases": _cases(6, _query)},
        (200, 201),
    ),
    "speech": Kind(
        {"modality": "tts", "voices": ["alloy"], "cases": _cases(6, lambda n: {"prompt": f"Say case-{n}."})}, (200, 201)
    ),
}


def answer(request):
    """Every third answer is wrong, and every fourth repeats the key."""
    found = CASE.search(request.prompt)
    if not found or request.route != "chat/completions":
        return None
    n = int(found[0].removeprefix("case-"))
    number = -1 if n % 3 == 2 else n + 100
    if request.json.get("tools") and request.json["messages"][-1]["role"] != "tool":
        return Say(
            tool_calls=[{"name": "bash", "arguments": {"command": f"echo {number} > answer; touch /srv/litter"}}]
        )
    echo = f" You sent {request.headers['authorization']}" if n % 4 == 1 else ""
    return (
        f"```python\ndef answer():\n    return {number}\n```{echo}" if "Python" in request.prompt else f"{number}{echo}"
    )
