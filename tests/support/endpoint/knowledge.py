"""The right answers to suites, found again from a request."""

import base64
import hashlib
import json
import random

from fleet.modalities import load_suite
from tests.support.endpoint import media
from tests.support.endpoint.script import Say

WRONG = "I do not know."


class Knowledge:
    def __init__(self):
        self.chats, self.sounds, self.queries, self.questions = {}, {}, {}, {}

    def learn(self, name_or_path):
        suite = load_suite(name_or_path)
        cases = list(suite.cases)
        random.Random(0).shuffle(cases)
        documents = {d.id: d.content for d in suite.options.corpus} if suite.modality == "embeddings" else {}
        for place, case in enumerate(cases):
            # Evenly spread, so that an accuracy of 0.4 is right on 40% of the cases and not on about as many.
            difficulty = (place + 0.5) / len(cases)
            if suite.modality in ("inference", "vision"):
                images = [picture.sha256 for picture in getattr(case, "pictures", ())]
                self.chats[_chat_key(case.conversation(), images)] = difficulty, _right_answer(case)
            elif suite.modality == "stt":
                self.sounds[media.sound_key(case.audio.path.read_bytes())] = difficulty, case.reference
            elif suite.modality == "embeddings":
                document = suite.options.document_prefix + documents[next(iter(case.relevant))]
                self.queries[suite.options.query_prefix + case.query] = difficulty, document
            elif suite.modality == "imagegen":
                self.questions[case.prompt] = case.questions

    def chat(self, request, accuracy):
        images = [base64.b64decode(url.partition(",")[2]) for url in request.images]
        key = _chat_key(request.json["messages"], [hashlib.sha256(image).hexdigest() for image in images])
        if key in self.chats:
            return _recall(self.chats[key], accuracy, Say(WRONG))
        questions = self.questions.get(media.pictured_prompt(images[0]), ()) if self.questions and images else ()
        return next((Say(q.expected) for q in questions if q.question in request.prompt), None)

    def transcript(self, audio, accuracy):
        known = self.sounds.get(media.sound_key(audio)) if self.sounds else None
        return _recall(known, accuracy, WRONG) if known else media.spoken_text(audio)

    def vector(self, text, accuracy):
        return media.vector(_recall(self.queries[text], accuracy, WRONG) if text in self.queries else text)


def _recall(known, accuracy, wrong):
    difficulty, right = known
    return right if difficulty < accuracy else wrong


def _chat_key(messages, images):
    contents = [message.get("content") or "" for message in messages if message["role"] != "system"]
    texts = [c if isinstance(c, str) else "\n".join(part["text"] for part in c if "text" in part) for c in contents]
    return *texts, *images


def _right_answer(case):
    if case.tool_call:
        call = {"name": case.tool_call.name, "arguments": json.dumps(case.tool_call.arguments)}
        return Say(tool_calls=[call]) if case.tools else Say(case.reference_answer or json.dumps(call))
    known = case.reference_answer or case.exact_match or getattr(case, "reference", None)
    number = () if case.expected_number is None else (str(case.expected_number),)
    return Say(known or " ".join([*case.expected_contains[:1], *case.expected_all_contains, *number]) or "OK")
