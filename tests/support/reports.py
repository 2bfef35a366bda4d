"""A made-up run of each modality, with real files behind its rows, for testing reports."""

import json
import math
import random
import struct
import wave
from dataclasses import replace

from PIL import Image, ImageDraw

from fleet.results.rows import CheckOutcome, RowError
from fleet.results.summary import Wave
from tests.support.runs import make_run

ANSWERS = {"planner": "111111111110", "coder": "110101t01100", "tiny": "100000010000"}
HOSTILE = (
    "</script><script>window.hacked=1</script><!--<script><img src=x onerror='window.hacked=1'>"
    '"><svg onload=window.hacked=1></style>{{7*7}}&amp; [link](x) | \x1b[31m\x00\u2028\u202e ]]>'
)
TRAJECTORY = {
    "schema_version": "ATIF-v1.8",
    "agent": {"name": "shell", "version": "1"},
    "steps": [
        {"step_id": 1, "source": "user", "message": "Fix the service's configuration."},
        {
            "step_id": 2,
            "source": "agent",
            "message": [{"type": "text", "text": "I will read the log first."}],
            "reasoning_content": "The log will name the line.",
            "tool_calls": [
                {"tool_call_id": "a", "function_name": "shell", "arguments": {"command": "tail app.log"}},
                {"tool_call_id": "b", "function_name": "shell", "arguments": {"command": "cat app.conf"}},
            ],
            "observation": {
                "results": [
                    {"source_call_id": "b", "content": "prot = 80"},
                    {"source_call_id": "a", "content": "unknown key on line 1"},
                ]
            },
            "metrics": {"prompt_tokens": 120, "completion_tokens": 30},
        },
    ],
}
REWARD_DETAILS = {
    "reward": {
        "score": 0.5,
        "kind": "group",
        "components": [
            {
                "name": "service",
                "weight": 2,
                "detail": {
                    "score": 0.5,
                    "criteria": [
                        {"name": "starts", "value": 1.0, "weight": 1, "description": "The service starts."},
                        {"name": "listens", "value": 0.0, "weight": 1, "description": "It listens on port 80."},
                    ],
                },
            }
        ],
    }
}


def put(folder, path, content):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def picture(folder, path, text):
    image = Image.new("RGB", (320, 200), tuple(random.Random(text).choices(range(120, 256), k=3)))
    ImageDraw.Draw(image).text((20, 80), text, fill="black", font_size=32)
    image.save(folder / put(folder, path, b""))
    return path


def tone(folder, path):
    with wave.open(str(folder / put(folder, path, b"")), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(b"".join(struct.pack("<h", int(9000 * math.sin(i / 4))) for i in range(4000)))
    return path


def _own_fields(modality, folder, agent, index, passed):
    if modality == "vision":
        image = picture(folder, f"suite/sign-{index}.png", f"Gate {index}")
        return {"inputs": [image], "reference": f"Gate {index}", "cer": 0 if passed else 0.4}
    if modality == "embeddings":
        retrieved = ["doc-2", "doc-1", "doc-3"] if passed else ["doc-2", "doc-3", "doc-4"]
        return {"relevant": ["doc-1"], "retrieved": retrieved, "reciprocal_rank": 0.5 * passed}
    if modality == "stt":
        audio = tone(folder, f"suite/clip-{index}.wav")
        return {"inputs": [audio], "prompt": None, "reference": "four", "wer": 1 - passed, "audio_s": 0.5}
    if modality == "tts":
        return {"artifact": tone(folder, f"hosts/{agent}/artifacts/{index}.wav"), "voice": "low", "response": None}
    if modality == "imagegen":
        image = picture(folder, f"hosts/{agent}/artifacts/{index}.png", f"{agent} {index}")
        return {"artifact": image, "width": 320, "height": 200, "response": None}
    if modality == "task":
        trial = f"jobs/{agent}/trial-{index}"
        put(folder, f"{trial}/verifier/test-stdout.txt", "1 of 2 tests passed")
        path = put(folder, f"{trial}/agent/trajectory.json", json.dumps(TRAJECTORY))
        return {"trial": trial, "trajectories": [path], "reward_details": REWARD_DETAILS}
    return {"expected_contains": ["4", "four"]}


def sample_run(modality, folder, answers=ANSWERS, **summary):
    chance = random.Random(1)

    def fields(agent, index):
        passed = answers[agent][index][0] == "1"
        wall_s = chance.lognormvariate(len(agent) / 5 - 1.5, 0.4)
        check = CheckOutcome(check="expected_contains", passed=passed, detail=None if passed else "'4' is not in it.")
        return {
            "category": ("arithmetic", "logic", "reading")[index % 3],
            "model": f"{agent}-model",
            "wall_s": wall_s,
            "ttft_s": wall_s / 5,
            **({} if answers[agent][index][0] == "e" else {"checks": [check]}),
            **_own_fields(modality, folder, agent, index, passed),
        }

    waves = [
        Wave(kind=kind, lane=agent, label=kind, started=1e9 + 9 * turn + start, ended=1e9 + 9 * turn + end)
        for turn, agent in enumerate(answers)
        for kind, start, end in (("warm-up", 0, 2), ("cases", 2, 9))
    ]
    return replace(make_run(answers, row=fields, modality=modality, waves=waves, **summary), folder=folder)


def run_with_each_failure():
    """One agent with a right answer, a wrong one, two that are cut off and one that is badly formatted."""
    kinds = {2: "truncated", 3: "truncated", 4: "format"}

    def fields(_, index):
        return {"error": RowError(kind=kinds[index], message="It is not simply wrong.")} if index in kinds else {}

    return make_run({"a": "10000"}, row=fields)


def valid_output_run(answers="10"):
    return make_run({"a": answers}, modality="tts", measures="valid_output")
