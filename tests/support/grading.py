"""Grading without a run: one case, against given replies or against the scripted endpoint."""

import base64
import hashlib
import json
from pathlib import Path

import requests

from fleet.modalities import load_suite, modality_for
from fleet.results.config import Profile, Settings
from fleet.results.rows import ROW_TYPES
from fleet.wire.reply import Artifact, Reply


def write_suite(folder, document, name="suite.json"):
    path = Path(folder) / name
    path.write_text(json.dumps(document))
    return path


def make_modality(folder, document, profile=None, **settings):
    """The modality for a suite, which is a path, a shipped name or a document."""
    suite = load_suite(document if isinstance(document, str | Path) else write_suite(folder, document))
    return modality_for(suite)(suite, profile or Profile(model="scripted"), Settings(**settings), Path(folder))


def chat_reply(content, finish_reason="stop", calls=(), **fields):
    message = {
        "content": content,
        "tool_calls": [{"function": {"name": n, "arguments": a}} for n, a in calls],
        **fields,
    }
    return Reply(status=200, body={"choices": [{"message": message, "finish_reason": finish_reason}]})


class Given:
    """Evidence whose follow-up requests are answered by a function."""

    def __init__(self, *replies, answer=None, folder=None, setup=()):
        self.replies, self.answer, self.folder, self.setup = replies, answer, folder, setup
        self.asked = []

    def setup_replies(self):
        return self.setup

    def ask(self, *asked):
        self.asked += asked
        return [self.answer(request) for request in asked]

    def saved(self, reply):
        return self.folder / reply.artifact.sha256

    def keep(self, content, suffix):
        name = hashlib.sha256(content).hexdigest() + suffix
        (self.folder / name).write_bytes(content)
        return name


def grade_reply(folder, case, reply, answer=None):
    modality = make_modality(folder, [{"id": "a", "prompt": "Well?", **case}])
    evidence = Given(reply if isinstance(reply, Reply) else chat_reply(reply), answer=answer)
    return modality.grade(modality.suite.cases[0], evidence)


def send(endpoint, request, folder):
    url, model = f"{endpoint.url}/{request.route}", request.model or "scripted"
    with requests.Session() as session:
        session.trust_env = False
        if request.form:
            fields = {**request.form, "model": model}
            response = session.post(url, data=fields | {"file": None}, files={"file": fields["file"].path.read_bytes()})
        elif request.json:
            response = session.post(url, data=json.dumps({**request.json, "model": model}, default=_data_url))
        else:
            response = session.get(request.route)
    assert response.status_code == 200, response.text
    if not request.save:
        return Reply(status=200, body=response.json(), wall_s=0.5)
    name = hashlib.sha256(response.content).hexdigest()
    (folder / name).write_bytes(response.content)
    return Reply(status=200, artifact=Artifact(sha256=name, bytes=len(response.content)), wall_s=0.5)


def _data_url(media):
    return f"data:{media.mime};base64,{base64.b64encode(media.path.read_bytes()).decode()}"


def rows_from(endpoint, modality):
    """Every case asked of the endpoint once, and graded."""
    folder = modality.scratch

    def answer(request):
        return send(endpoint, request, folder)

    setup = [answer(request) for request in modality.setup()]
    rows = []
    for case in modality.suite.cases:
        evidence = Given(*map(answer, modality.requests(case)), answer=answer, folder=folder, setup=setup)
        grade = modality.grade(case, evidence)
        fields = {**modality.describe(case), **grade.fields}
        assert fields.keys() <= ROW_TYPES[modality.name].model_fields.keys()
        common = {"agent": "a", "host": "a", "model": "scripted", "id": case.id, "attempt": 1}
        verdict = {"status": "passed" if grade.passed else "failed", "passed": grade.passed, "reward": grade.reward}
        said = {"response": grade.response, "checks": grade.checks, "wall_s": 0.5 * len(evidence.replies)}
        rows.append(ROW_TYPES[modality.name](**common, **verdict, **said, **fields))
    return rows
