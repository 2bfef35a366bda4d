"""The controller's peak memory with 500 images on 5 local agents: python -m benchmarks.images

The endpoint is the scripted one from tests/, in a process of its own.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from PIL import Image

from fleet.engine.arguments import options_from
from fleet.engine.bench import bench


def write_suite(folder, count):
    image = Image.effect_noise((1024, 768), 40)
    for n in range(count):
        image.save(folder / f"{n}.jpg", quality=90, comment=str(n))
    cases = [{"id": n, "image": f"{n}.jpg", "prompt": "Is this noise?", "exact_match": "OK"} for n in range(count)]
    (folder / "images.json").write_text(json.dumps(cases))
    return folder / "images.json"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=500)
    parser.add_argument("--agents", type=int, default=5)
    sizes = parser.parse_args()
    serve = [sys.executable, "-m", "tests.support.endpoint", "--bind", "127.0.0.1"]
    with (
        tempfile.TemporaryDirectory() as name,
        subprocess.Popen(serve, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parent.parent) as server,
    ):
        try:
            folder, url = Path(name), server.stdout.readline().strip()
            suite = write_suite(folder, sizes.images)
            size = sum(path.stat().st_size for path in folder.glob("*.jpg")) / 2**20
            started = time.perf_counter()
            (run,) = bench(options_from(suite, local=sizes.agents, endpoint=url, out=folder / "results"))
            seconds = time.perf_counter() - started
        finally:
            server.terminate()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{sizes.images} images, {size:.0f} MiB, {sizes.agents} agents: {run.summary.passed} passed, {seconds:.1f} s")
    print(f"peak memory of the controller's own process, without Ansible's: {peak:.0f} MiB")


if __name__ == "__main__":
    main()
