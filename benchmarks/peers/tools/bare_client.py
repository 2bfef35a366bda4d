"""A bare threaded keep-alive client: the floor for timings, and what the rival playbooks push.

Usage: bare_client.py SUITE URL CONCURRENCY OUT
"""

import http.client
import json
import sys
import threading
import time
from urllib.parse import urlsplit

suite, url, concurrency, out = sys.argv[1:]
with open(suite) as file:
    cases = json.load(file)
rows = []
connected = threading.Barrier(int(concurrency))


def work(share):
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.connect()
    connected.wait()
    for case in share:
        body = json.dumps({"model": "mock", "messages": [{"role": "user", "content": case["prompt"]}], "stream": True})
        started = time.perf_counter()
        connection.request("POST", "/v1/chat/completions", body.encode(), {"Content-Type": "application/json"})
        response = connection.getresponse()
        first = response.readline()
        ttft_s = time.perf_counter() - started
        response.read()
        rows.append({"wall_s": time.perf_counter() - started, "ttft_s": ttft_s, "passed": b"OK" in first})


threads = [threading.Thread(target=work, args=(cases[n :: int(concurrency)],)) for n in range(int(concurrency))]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
with open(out, "w") as file:
    json.dump({"results": rows}, file)
sys.exit(len(rows) != len(cases) or not all(row["passed"] for row in rows))
