"""Starting the chosen models on loopback, and the proxy in front of them."""

import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.real_models.install import HOME, checkpoint, converted, environment, say
from fleet.demo.model import prepare
from fleet.demo.server import ServerSettings, running
from fleet.errors import OutageError

HERE = Path(__file__).parent
MODELS = {
    "chat": "SmolLM2-135M-Instruct",
    "tools": "SmolLM2-360M-Instruct",
    "vision": "SmolVLM-256M-Instruct",
    "embed": "all-MiniLM-L6-v2",
    "stt": "whisper-tiny",
    "tts": "piper",
}
MODES = {"embed": "embedding", "stt": "audio_transcription", "tts": "audio_speech"}
REMOTE_FETCHES = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
OFFLINE = {"HF_HUB_OFFLINE": "1", **{f"LITELLM_LOCAL_{name}": "True" for name in REMOTE_FETCHES}}
START_TIMEOUT_S = 300


@dataclass(frozen=True)
class Proxy:
    url: str
    key: str


@contextmanager
def _listening(name: str, host: str, command: Callable[[str], list[str | Path]], **variables: str) -> Iterator[str]:
    """Run a server on a free port, and yield its URL once it accepts connections."""
    with socket.create_server((host, 0)) as probe:
        port = probe.getsockname()[1]
    log, env = HOME / f"{name}.log", os.environ | OFFLINE | variables
    with (
        log.open("wb") as output,
        subprocess.Popen(command(str(port)), stdout=output, stderr=output, env=env, cwd=HOME) as child,
    ):
        try:
            deadline = time.monotonic() + START_TIMEOUT_S
            while child.poll() is None and time.monotonic() < deadline:
                with suppress(OSError), socket.create_connection((host, port), 1):
                    break
                time.sleep(0.25)
            else:
                raise OutageError(f"The {name} server did not start. See {log}.")
            yield f"http://{host}:{port}/v1"
        finally:
            child.kill()


def _audio(name: str, folder: Path) -> AbstractContextManager[str]:
    python = environment("models") / "python"
    return _listening(name, "127.0.0.1", lambda port: [python, HERE / "audio_server.py", port, name, folder])


def backend(name: str, threads: int | None = None) -> AbstractContextManager[str]:
    """Install what the model needs now; entering the result starts it and yields its base URL."""

    def llama(weights: Path, **settings: object) -> AbstractContextManager[str]:
        return running(ServerSettings(str(weights), MODELS[name], threads=threads, **settings))  # type: ignore[arg-type]

    match name:
        case "chat":
            return llama(prepare(lambda _: None, "smollm2-135m"), slots=5)
        case "tools":
            template = (HERE / "tool_template.jinja").read_text()
            return llama(prepare(lambda _: None, "smollm2-360m"), slots=2, context=4096, chat_template=template)
        case "vision":
            python, folder = environment("models") / "python", checkpoint(f"HuggingFaceTB/{MODELS[name]}")
            cores = str(threads or os.cpu_count())  # Encoding an image takes seconds, while all else waits.
            return _listening(name, "127.0.0.1", lambda port: [python, HERE / "vision_server.py", port, folder, cores])
        case "embed":
            weights = converted(f"sentence-transformers/{MODELS[name]}", "embed.gguf", "--outtype", "f16")
            return llama(weights, context=512, embeddings=True)
        case "stt":
            return _audio(name, checkpoint(f"openai/{MODELS[name]}"))
        case _:
            return _audio(name, checkpoint("rhasspy/piper-voices", ["*ljspeech-medium.onnx*", "*john-medium.onnx*"]))


def proxy_config(urls: dict[str, str], dead_url: str) -> dict[str, object]:
    """The cache, the dead model and the fallback are there on purpose: fleet must not be fooled by them."""
    routes = [
        {
            "model_name": name,
            "litellm_params": {"model": f"openai/{MODELS.get(name, 'down')}", "api_base": url, "api_key": "none"},
            "model_info": {"mode": MODES.get(name, "chat")},
        }
        for name, url in {**urls, "down": dead_url, "primary": dead_url}.items()
    ]
    return {
        "model_list": routes,
        "router_settings": {"fallbacks": [{"primary": ["chat"]}] if "chat" in urls else []},
        "litellm_settings": {"telemetry": False, "cache": True, "cache_params": {"type": "local"}},
        "general_settings": {"master_key": "os.environ/LITELLM_MASTER_KEY"},
    }


@contextmanager
def started(names: Sequence[str], host: str, threads: int | None) -> Iterator[Proxy]:
    litellm, key = environment("proxy") / "litellm", f"sk-{secrets.token_hex(16)}"
    with ExitStack() as stack:
        urls = {}
        for name in names:
            say(f"Starting {name} ({MODELS[name]})")
            urls[name] = stack.enter_context(backend(name, threads))
        dead = stack.enter_context(socket.socket())
        dead.bind(("127.0.0.1", 0))  # Held but never listening, so that it refuses every connection.
        config = HOME / f"litellm-{secrets.token_hex(4)}.yaml"
        config.write_text(json.dumps(proxy_config(urls, f"http://127.0.0.1:{dead.getsockname()[1]}/v1")))
        stack.callback(config.unlink)
        say("Starting LiteLLM")
        proxy = _listening(
            "proxy",
            host,
            lambda port: [litellm, "--config", config, "--host", host, "--port", port],
            LITELLM_MASTER_KEY=key,
        )
        yield Proxy(stack.enter_context(proxy), key)
