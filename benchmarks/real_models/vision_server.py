"""SmolVLM behind OpenAI's chat route. Runs in the `models` environment.

Usage: vision_server.py PORT FOLDER THREADS

In bfloat16, PyTorch encodes an image in about a third of the time that llama.cpp's generic CPU build takes.
"""

import base64
import io
import json
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import uvicorn
from fastapi import FastAPI
from fastapi.responses import StreamingResponse
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor, TextIteratorStreamer

port, folder, threads = sys.argv[1:]
torch.set_num_threads(int(threads))
processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.bfloat16)
one_at_a_time = ThreadPoolExecutor(1)
app = FastAPI()


def prepare(messages: list[dict[str, Any]]) -> Any:
    turns, images = [], []
    for message in messages:
        content = message["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        images += [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB") for url in urls]
        turns.append(
            {"role": message["role"], "content": [p if p["type"] == "text" else {"type": "image"} for p in parts]}
        )
    text = processor.apply_chat_template(turns, add_generation_prompt=True)
    return processor(text=text, images=images or None, return_tensors="pt").to(torch.bfloat16)


def events(request: dict[str, Any]) -> Iterator[str]:
    inputs, most = prepare(request["messages"]), request.get("max_tokens", 256)
    streamer = TextIteratorStreamer(processor.tokenizer, skip_prompt=True, skip_special_tokens=True, timeout=600)
    generating = one_at_a_time.submit(model.generate, **inputs, max_new_tokens=most, do_sample=False, streamer=streamer)

    def event(delta: dict[str, str], finish: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        chunk = {"id": "vision", "object": "chat.completion.chunk", "created": 0, "model": request["model"]}
        return f"data: {json.dumps({**chunk, 'choices': [choice], **more})}\n\n"

    yield from (event({"content": text}) for text in streamer if text)
    read = inputs["input_ids"].shape[1]
    written = generating.result().shape[1] - read
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    yield event({}, "length" if written >= most else "stop", usage=usage)
    yield "data: [DONE]\n\n"


@app.post("/v1/chat/completions")
def chat(request: dict[str, Any]) -> StreamingResponse:
    """Streamed and greedy only, which is how fleet asks by default."""
    return StreamingResponse(events(request), media_type="text/event-stream")


uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")
