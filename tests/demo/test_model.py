import importlib.util
import json
import os
import socket
import subprocess
import sys

import numpy as np
import pytest

from fleet.demo import model
from fleet.demo.server import ServerSettings, running
from fleet.errors import InputError, OutageError

needs_extra = pytest.mark.skipif(not importlib.util.find_spec("xllamacpp"), reason='pip install ".[demo]"')
QUERY = "model.layers.0.self_attn.q_proj.weight"


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "fleet" / "models"


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """A checkpoint of one 8 x 32 tensor whose row i is filled with i, in place of the download."""
    sizes = ("max_position_embeddings", "hidden_size", "intermediate_size")
    config = dict.fromkeys(sizes, 32) | {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
    files = {
        "config.json": config | {"rms_norm_eps": 1e-5, "rope_theta": 1e4, "bos_token_id": 0, "eos_token_id": 0},
        "tokenizer.json": {"model": {"vocab": {"b": 1, "a": 0}, "merges": [["a", "b"]]}, "added_tokens": []},
        "tokenizer_config.json": {"chat_template": "{{ messages }}"},
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    data = (np.repeat(np.arange(8, dtype=np.float32), 32).view(np.uint32) >> 16).astype("<u2").tobytes()
    header = json.dumps({QUERY: {"dtype": "BF16", "shape": [8, 32], "data_offsets": [0, len(data)]}}).encode()
    (tmp_path / "model.safetensors").write_bytes(len(header).to_bytes(8, "little") + header + data)
    monkeypatch.setattr(model, "download_checkpoint", lambda *_: tmp_path)
    return tmp_path


@needs_extra
def test_conversion_keeps_the_values_and_pairs_rotary_rows(checkpoint):
    import gguf

    (tensor,) = gguf.GGUFReader(model.prepare(lambda _: None)).tensors
    assert tensor.name == "blk.0.attn_q.weight"
    assert gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0] == pytest.approx([0, 2, 1, 3, 4, 6, 5, 7], abs=0.01)


@needs_extra
def test_a_model_is_converted_once(checkpoint):
    first, second = [], []
    assert model.prepare(first.append) == model.prepare(second.append)
    assert [(step.stage, step.done, step.total) for step in first] == [("Converting", 1, 1)]
    assert second == []


@needs_extra
def test_an_interrupted_conversion_leaves_nothing(checkpoint, cache, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("gguf.GGUFWriter.write_tensors_to_file", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.prepare(lambda _: None)
    assert list(cache.iterdir()) == []


def test_a_missing_extra_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(InputError, match=r'xllamacpp.*pip install "\.\[demo\]"'):
        model.prepare(lambda _: None)


@needs_extra
def test_a_missing_system_library_is_named_before_the_download(monkeypatch):
    monkeypatch.setattr("ctypes.util.find_library", lambda name: None)
    with pytest.raises(InputError, match="apt install libgomp1"):
        model.prepare(lambda _: None)


def test_an_unknown_model_lists_the_choices():
    with pytest.raises(InputError, match="smollm2-135m or smollm2-360m"):
        model.prepare(lambda _: None, "large")


@needs_extra
def test_a_damaged_model_is_named(tmp_path):
    damaged = tmp_path / "damaged.gguf"
    damaged.write_bytes(b"GGUF")
    with (
        pytest.raises(OutageError, match=r"damaged\.gguf is damaged, delete it"),
        running(ServerSettings(str(damaged), "x")),
    ):
        pytest.fail("the server started")


@needs_extra
def test_an_unreachable_hub_is_an_outage_with_a_remedy(tmp_path):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        hub = {"HF_ENDPOINT": f"http://127.0.0.1:{refusing.getsockname()[1]}", "HF_HOME": str(tmp_path / "hub")}
        command = [
            sys.executable,
            "-c",
            "from fleet.cli.main import main; main()",
            "demo",
            "--out",
            tmp_path / "results",
        ]
        done = subprocess.run(command, env=os.environ | hub, capture_output=True, text=True, check=False)
    assert done.returncode == 3
    assert "Cannot download HuggingFaceTB/SmolLM2-135M-Instruct" in done.stderr
    assert "Traceback" not in done.stderr
