"""A chat endpoint that costs next to nothing and is punctual, so that benchmarks time their clients.

Usage: quick.py ADDRESS DELAY_S [TOKENS]. It prints its URL, and says "OK" that many times after the delay.
"""

import asyncio
import json
import re
import selectors
import sys

ADDRESS, DELAY, TOKENS = sys.argv[1], float(sys.argv[2]), int((sys.argv[3:] or [1])[0])
USAGE = {"prompt_tokens": 9, "completion_tokens": TOKENS, "total_tokens": 9 + TOKENS}


def reply(body, kind="application/json"):
    return f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def completion(kind, choice, **more):
    return json.dumps(
        {"id": "c", "object": kind, "created": 0, "model": "mock", "choices": [{"index": 0, **choice}], **more}
    )


MESSAGE = {"message": {"role": "assistant", "content": "OK " * TOKENS}, "finish_reason": "stop"}
EVENTS = [completion("chat.completion.chunk", {"delta": {"content": "OK "}})] * TOKENS
EVENTS += [completion("chat.completion.chunk", {"delta": {}, "finish_reason": "stop"}, usage=USAGE), "[DONE]"]
MODELS = reply(json.dumps({"data": [{"id": "mock"}]}))
WHOLE = reply(completion("chat.completion", MESSAGE, usage=USAGE))
STREAM = reply("".join(f"data: {event}\n\n" for event in EVENTS), "text/event-stream")


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.received = transport, bytearray()

    def data_received(self, data):
        self.received += data
        end = self.received.find(b"\r\n\r\n")
        if end < 0:
            return
        length = re.search(rb"(?i)content-length: *(\d+)", self.received[:end])
        if len(self.received) < end + 4 + (int(length[1]) if length else 0):
            return
        request, self.received = self.received, bytearray()
        answer = MODELS if request.startswith(b"GET") else STREAM if b'"stream": true' in request else WHOLE
        if DELAY and answer is not MODELS:
            loop.call_later(DELAY, self.transport.write, answer)
        else:
            self.transport.write(answer)


loop = asyncio.SelectorEventLoop(selectors.SelectSelector())  # epoll rounds its waits up to whole milliseconds.
server = loop.run_until_complete(loop.create_server(Connection, ADDRESS, 0, backlog=1024))
print(f"http://{ADDRESS}:{server.sockets[0].getsockname()[1]}/v1", flush=True)
loop.run_forever()
