"""A scripted stand-in for LiteLLM or llama-server, with chat, embeddings, transcription, speech, images and models.

    from tests.support.endpoint import Say, ScriptedEndpoint, endpoint  # `endpoint` is a fixture

    with ScriptedEndpoint(models=["good", "poor"], key="sk-test", bind="127.0.0.1") as server:
        server.url                                        # http://127.0.0.1:PORT/v1
        server.learn("vision-ocr")                        # answer that suite's cases from their reference answers
        server.accuracy["poor"] = 0.4                     # right on the same 40% of them every time
        server.script("Paris", when="capital")            # whenever the request's body holds that text
        server.script(Say(fault="429"), times=2)          # the next two requests of any kind but GET
        server.script(Say(tool_calls=[{"name": "restart", "arguments": '{"vmid": 201}'}]), model="good")
        server.script(lambda request: request.prompt.upper(), route="chat/completions")   # None: try the next rule
        server.requests                                   # the log, with .route .model .prompt .json .headers
        server.most_in_flight, server.connections

Rules are tried in the order given, and then what was learned. Anything else gets `default` ("OK").

Options: `flavour="litellm"` sends its headers, refuses unknown models, caches if `cache=True` unless told not to, and
answers a wrong key with 400 and a missing one with 500. `"llama"` answers for any name as its first model. `"openai"`
refuses parameters that it does not know. `text_only` lists models that refuse images; `fallbacks` maps a dead model to
the one that answers for it unless `disable_fallbacks` is sent; `refuses` lists chat parameters that get 400; `delay` is
seconds before each reply; `price` is dollars a token; `log=False` keeps no requests; `slots` is how many requests it
works on at once, while the others queue; `limits=True` cuts answers off at `max_tokens`, a word being a token.

Faults, as `Say(fault=...)`: see `FAULTS`. `Say(status=, body=, headers=)` sends anything else.

Other routes: embeddings are hashed bags of words, listed in reverse order, and a learned query gets its relevant
document's vector. Speech is a tone that carries its text, which transcription reads back; learned audio gets its
reference. An image carries its prompt, so that learned questions about it are answered.

As a process: `python -m tests.support.endpoint --bind ADDRESS --suite vision-ocr --model good --model poor=0.4`
prints its URL. With `-- COMMAND...` it runs that with FLEET_ENDPOINT set, and ends when it does.
"""

from collections.abc import Iterator

import pytest

from tests.support.endpoint.script import FAULTS, Request, Say
from tests.support.endpoint.server import ScriptedEndpoint

__all__ = ["FAULTS", "Request", "Say", "ScriptedEndpoint", "endpoint"]


@pytest.fixture
def endpoint() -> Iterator[ScriptedEndpoint]:
    with ScriptedEndpoint() as server:
        yield server
