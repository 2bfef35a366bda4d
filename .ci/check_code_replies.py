"""The code replies in DATA/../cases/grading.json get their verdicts from `fleet bench`, in both kinds of sandbox."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))


def main(data: Path) -> int:
    if "LAB_ADDRESS" not in os.environ:
        return subprocess.call([ROOT / "tests/lab/run", "--agents", "1", "--", sys.executable, __file__, data])
    from tests.support.endpoint import ScriptedEndpoint

    examples = [one for one in json.loads((data.parent / "cases/grading.json").read_text()) if "code" in one["case"]]
    cases = [{"id": one["name"], "prompt": one["name"], **one["case"]} for one in examples]
    expected = {one["name"]: one["status"] for one in examples}
    no_inventory = {name: value for name, value in os.environ.items() if name != "FLEET_INVENTORY"}
    kinds = {"rollback": (["--vmids", "200"], os.environ), "bubblewrap": (["--local", "1"], no_inventory)}
    wrong = not examples
    with ScriptedEndpoint(bind=os.environ["LAB_ADDRESS"]) as server:
        for one in examples:
            server.script(one["reply"]["content"], when=one["name"])
        for method, (options, env) in kinds.items():
            with tempfile.TemporaryDirectory() as folder:
                Path(folder, "code.json").write_text(json.dumps(cases))
                command = ["fleet", "bench", "--suite", "code.json", "--endpoint", server.url, *options]
                subprocess.run(command, cwd=folder, env=env, check=True, stdout=subprocess.DEVNULL)
                (cleanup,) = Path(folder).glob("results/*/*/*/cleanup.json")
                rows = json.loads(cleanup.parent.with_suffix(".json").read_text())["results"]
                methods = {reset["method"] for reset in json.loads(cleanup.read_text())["resets"]}
            got = {row["id"]: row["status"] for row in rows}
            print(f"reset by {', '.join(methods)}: {got}")
            wrong |= got != expected or methods != {method}
    return int(wrong)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve()))
