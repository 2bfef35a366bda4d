"""The right answers to suites, found again from a request.

A model that is named after one of `styles.STYLES`, such as `chatty`, answers text and vision cases in that style.
"""

import base64
import hashlib
import random

from fleet.modalities import load_suite
from tests.support.endpoint import media, styles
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
        for index, case in enumerate(cases):
            # Evenly spread, so that an accuracy of 0.4 is right on 40% of the cases and not on about as many.
            difficulty = (index + 0.5) / len(cases)
            if suite.modality in ("inference", "vision"):
                images = [picture.sha256 for picture in getattr(case, "pictures", ())]
                self.chats[_chat_key(case.conversation(), images)] = difficulty, case
            elif suite.modality == "stt":
                self.sounds[media.sound_key(case.audio.path.read_bytes())] = difficulty, case.reference
            elif suite.modality == "embeddings":
                document = suite.options.document_prefix + documents[next(iter(case.relevant))]
                self.queries[suite.options.query_prefix + case.query] = difficulty, document
            elif suite.modality == "imagegen":
                self.questions[case.prompt] = case.asked_questions

    def chat(self, request, accuracy):
        images = [base64.b64decode(url.partition(",")[2]) for url in request.images]
        key = _chat_key(request.json["messages"], [hashlib.sha256(image).hexdigest() for image in images])
        if key in self.chats:
            difficulty, case = self.chats[key]
            return styles.STYLES.get(request.model, styles.terse)(case) if difficulty < accuracy else styles.wrong(case)
        if request.model == "thinking":  # It reasons about a warm-up too.
            return Say("OK", reasoning_content=styles.reasoning("a warm-up"))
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
