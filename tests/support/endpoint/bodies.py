"""Replies in the shapes that LiteLLM and llama-server give them."""

import base64
import json
import re
import struct
from dataclasses import replace

from tests.support.endpoint import media

ERRORS = {
    "429": (429, "throttling_error", "litellm.RateLimitError: RateLimitError: OpenAIException - Rate limit reached"),
    "500": (500, None, "litellm.InternalServerError: InternalServerError: OpenAIException - Connection error."),
    "error-event": (500, "internal_server_error", "litellm.APIConnectionError: OpenAIException - engine died"),
    "loop": (500, "internal_server_error", "litellm.InternalServerError: The model is repeating the same chunk = a."),
    "overflow": (400, None, "litellm.ContextWindowExceededError: request exceeds the available context size"),
    "no-images": (500, None, "litellm.InternalServerError: OpenAIException - image input is not supported"),
}


def error(status, kind, message):
    return {"error": {"message": message, "type": kind, "param": None, "code": str(status)}}


def _tokens(text):
    return re.findall(r"\s*\S+|\s+", text or "")


def cut_off(say, limit):
    """What is said within a token limit. A word is a token, and the reasoning comes first."""
    thought, said = _tokens(say.reasoning_content), _tokens(say.content if isinstance(say.content, str) else None)
    if not limit or len(thought) + len(said) <= limit:
        return say
    reasoning, content = "".join(thought[:limit]), "".join(said[: max(limit - len(thought), 0)])
    return replace(say, reasoning_content=reasoning, content=content, tool_calls=None, finish_reason="length")


def _calls(say):
    return [
        {"id": f"call_{index}", "type": "function", "function": dict(call)}
        for index, call in enumerate(say.tool_calls or ())
    ]


def usage(request, say):
    if not say.usage:
        return {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}
    asked = 8 + len(request.prompt.split())
    said = max(1, len(_tokens(str(say.content or ""))) + len(_tokens(say.reasoning_content)) + 8 * len(_calls(say)))
    counts = {"prompt_tokens": asked, "completion_tokens": said, "total_tokens": asked + said}
    return counts | {"prompt_tokens_details": {"cached_tokens": 0}}


def _finish(say):
    return say.finish_reason or ("tool_calls" if say.tool_calls else "stop")


def completion(say, model, counts):
    message = {"role": "assistant", "content": say.content}
    if say.reasoning_content:
        message["reasoning_content"] = say.reasoning_content
    if say.tool_calls:
        message["tool_calls"] = _calls(say)
    choices = [{"index": 0, "finish_reason": _finish(say), "message": message}]
    return {"id": "chatcmpl-1", "object": "chat.completion", "model": model, "choices": choices, "usage": counts}


def chunk(model, delta, finish=None):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return {"id": "chatcmpl-1", "object": "chat.completion.chunk", "model": model, "choices": choices}


def deltas(say):
    yield {"role": "assistant"}
    yield from ({"reasoning_content": token} for token in _tokens(say.reasoning_content))
    yield from ({"content": t} for t in ([say.content] if isinstance(say.content, list) else _tokens(say.content)))
    for index, call in enumerate(_calls(say)):
        given = call["function"].get("arguments", "")
        text = given if isinstance(given, str) else json.dumps(given)
        yield {"tool_calls": [call | {"index": index, "function": {"name": call["function"]["name"], "arguments": ""}}]}
        for at in range(0, len(text), 7):
            yield {"tool_calls": [{"index": index, "type": "function", "function": {"arguments": text[at : at + 7]}}]}


def ending(say, model, counts, litellm):
    yield chunk(model, {}, _finish(say))
    if counts:
        yield chunk(model, {}) | {"usage": counts} | ({} if litellm else {"choices": []})


def embeddings(request, model, vector_of):
    given = request.json["input"]
    texts = [given] if isinstance(given, str) else given
    vectors = [vector_of(text) for text in texts]
    if request.json.get("encoding_format") == "base64":
        vectors = [base64.b64encode(struct.pack(f"<{len(v)}f", *v)).decode() for v in vectors]
    data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    count = sum(len(text.split()) for text in texts)
    counts = {"prompt_tokens": count, "completion_tokens": 0, "total_tokens": count}
    return {"object": "list", "model": model, "data": data[::-1], "usage": counts}


def image(request):
    size = tuple(map(int, request.json.get("size", "256x256").split("x")))
    encoded = base64.b64encode(media.picture(request.prompt, size)).decode()
    return {"created": 1, "data": [{"b64_json": encoded, "url": None, "revised_prompt": None}], "model": None}
