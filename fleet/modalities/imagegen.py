"""Image generation."""

import base64
import io
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar

from PIL import Image, ImageStat
from pydantic import BeforeValidator, Field, field_validator, model_validator

from fleet.checks.answer import states
from fleet.checks.base import brief
from fleet.core import Grade, Metrics
from fleet.errors import InputError
from fleet.modalities.from_file import FileModality, grade_of, graded, refuse_a_page
from fleet.modalities.vision import image_part, sample_image
from fleet.results.config import ModalityName, Profile, Settings
from fleet.results.rows import CheckOutcome, ImagegenRow, Row
from fleet.results.stats import mean
from fleet.results.summary import Measure
from fleet.suite.assets import decode_image
from fleet.suite.model import Suite
from fleet.suite.raw import FileCase, Options
from fleet.suite.scalars import Amount, Count, NonEmptyStr, Numeric, SuiteRecord, as_list
from fleet.wire.chat import read_answer
from fleet.wire.evidence import Evidence, Ungraded
from fleet.wire.requests import CHAT, HttpRequest, Media

_ROUTE = "images/generations"
_SIZE = re.compile(r"\s*([1-9][0-9]{0,3})\s*[xX×]\s*([1-9][0-9]{0,3})\s*")
_BLANK_DEVIATION = 2
"""The standard deviation, in levels out of 255, under which an image is flat. Compression alone adds less."""


class ImageQuestion(SuiteRecord):
    question: NonEmptyStr
    expected: NonEmptyStr = "yes"

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("expected"), bool):
            return given | {"expected": "yes" if given["expected"] else "no"}
        return {"question": given} if isinstance(given, str) else given

    @property
    def is_yes_or_no(self) -> bool:
        return self.expected.lower() in ("yes", "no")

    def accepts(self, answer: str) -> bool | None:
        """None if the answer cannot be read."""
        words = re.findall(r"\w+", answer.casefold())
        if self.is_yes_or_no:
            said = {words[0]} if words and words[0] in ("yes", "no") else {"yes", "no"}.intersection(words)
            return said == {self.expected.lower()} if len(said) == 1 else None
        return states([self.expected], answer, self.question) if words else None


class ImagegenCase(FileCase):
    prompt: NonEmptyStr
    size: NonEmptyStr | None = None
    steps: Count | None = None
    seed: Annotated[int, Numeric] | None = None
    questions: Annotated[tuple[ImageQuestion, ...], BeforeValidator(as_list)] = ()
    min_adherence: Annotated[Amount, Field(le=1)] | None = None

    @field_validator("size")
    @classmethod
    def _width_by_height(cls, size: str) -> str:
        if not (match := _SIZE.fullmatch(size)):
            raise ValueError('must be a width and a height, such as "512x512"')
        return f"{match[1]}x{match[2]}"

    @property
    def asked_questions(self) -> tuple[ImageQuestion, ...]:
        """The case's own, or else whether the image shows its prompt."""
        return self.questions or (ImageQuestion(question=f"Does this image show the following? {self.prompt}"),)


class ImagegenOptions(Options):
    vision_model: NonEmptyStr | None = None


class ImagegenModality(FileModality[ImagegenCase, ImagegenOptions]):
    name: ClassVar[ModalityName] = "imagegen"
    case_type = ImagegenCase
    options_type = ImagegenOptions

    def __init__(self, suite: Suite[ImagegenCase], profile: Profile, settings: Settings, scratch: Path) -> None:
        super().__init__(suite, profile, settings, scratch)
        self.vision_model = settings.vision_model or self.options.vision_model
        for case in suite.cases:
            if case.min_adherence is not None and not self.vision_model:
                raise InputError(
                    f'{suite.path}, case {case.id}: "min_adherence" needs a "vision_model" or --vision-model.'
                )

    @classmethod
    def verifiers(cls, suite: Suite[ImagegenCase], settings: Settings) -> list[str]:
        model = settings.vision_model or suite.options.vision_model
        return [f"vision model {model}"] if model else []

    def _body(self, case: ImagegenCase) -> dict[str, Any]:
        return self.with_params(prompt=case.prompt, size=case.size, steps=case.steps, seed=case.seed)

    def warm_up(self) -> HttpRequest:
        return HttpRequest(_ROUTE, self._body(self.suite.cases[0]) | {"prompt": "A grey warm-up card"}, save=True)

    def requests(self, case: ImagegenCase) -> Sequence[HttpRequest]:
        return (HttpRequest(_ROUTE, self._body(case), save=True),)

    def graders(self) -> Sequence[HttpRequest]:
        return (
            (self._ask(sample_image(self.scratch), ImageQuestion(question="Is this grey?")),)
            if self.vision_model
            else ()
        )

    def describe(self, case: ImagegenCase) -> Mapping[str, Any]:
        return {"prompt": case.prompt}

    def measures(self) -> Measure:
        return "quality" if self.vision_model else "valid_output"

    def _ask(self, picture: Media, question: ImageQuestion, again: bool = False) -> HttpRequest:
        """Asking `again` is firmer, and leaves room for a model that spent its first answer on reasoning."""
        form = "Answer yes or no." if question.is_yes_or_no else "Answer in a few words."
        text = f"{question.question}\n{form}" + (" If you are unsure, give the likeliest answer." if again else "")
        content = [image_part(picture), {"type": "text", "text": text}]
        body = {
            "messages": [{"role": "user", "content": content}],
            "temperature": 0,
            "max_tokens": 4096 if again else 512,
        }
        return HttpRequest(CHAT, body, model=self.vision_model)

    def grade(self, case: ImagegenCase, evidence: Evidence) -> Grade:
        content = _image_bytes(evidence)
        try:
            image = decode_image(io.BytesIO(content))
        except ValueError as error:
            return grade_of([CheckOutcome(check="image", passed=False, detail=f"the reply {error}")], {})
        artifact = evidence.keep(content if image.format == "PNG" else _as_png(image), ".png")
        fields: dict[str, Any] = {"width": image.width, "height": image.height, "artifact": artifact}
        blank = _is_blank(image)
        checks = [CheckOutcome(check="image", passed=not blank, detail="the image is blank" if blank else None)]
        if wanted := _SIZE.fullmatch(str(self._body(case).get("size"))):
            fits = image.size == (int(wanted[1]), int(wanted[2]))
            checks.append(CheckOutcome(check="size", passed=fits, detail=f"it is {image.width}x{image.height}"))
        if self.vision_model:
            answers = () if blank else self._answers(case, evidence, fields)
            right, asked = sum(answer["passed"] for answer in answers), len(case.asked_questions)
            fields |= {"answers": answers, "adherence": right / asked}
            enough = right / asked >= (1 if case.min_adherence is None else case.min_adherence)
            if not blank:
                detail = f"{right} of {asked} answers are as expected"
                checks.append(CheckOutcome(check="min_adherence", passed=enough, detail=detail))
        return grade_of(checks, fields)

    def _answers(self, case: ImagegenCase, evidence: Evidence, fields: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        picture, questions = Media(evidence.folder / fields["artifact"], "image/png"), case.asked_questions

        def ask(asked: Sequence[ImageQuestion], again: bool) -> dict[ImageQuestion, str]:
            replies = evidence.ask(*(self._ask(picture, question, again) for question in asked))
            return {question: read_answer(reply).text for question, reply in zip(asked, replies, strict=True)}

        texts = ask(questions, again=False)
        # At temperature 0 the same request would get the same unreadable answer on every resume.
        if unreadable := [question for question, text in texts.items() if question.accepts(text) is None]:
            texts |= ask(unreadable, again=True)
        answers = []
        for question in questions:
            if (passed := question.accepts(text := texts[question])) is None:
                problem = f"{self.vision_model} twice gave no readable answer to {question.question!r}: {brief(text)!r}"
                raise Ungraded("judge", problem, **fields)
            answers.append(question.model_dump() | {"answer": text, "passed": passed})
        return tuple(answers)

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        done = graded(rows, ImagegenRow)
        metrics: Metrics = {"seconds_per_image": mean(row.wall_s for row in done if row.artifact)}
        if self.vision_model:
            metrics |= {"adherence": mean(row.adherence or 0 for row in done), "vision_model": self.vision_model}
        return metrics


def _image_bytes(evidence: Evidence) -> bytes:
    """The reply's first image, inline or downloaded. Raises `Ungraded` if there is none."""
    body = evidence.saved(evidence.replies[0]).read_bytes()
    try:
        item: Any = next(iter(json.loads(body)["data"]), {})
        source: str = (item.get("b64_json") or item.get("url") or "").strip()
        inline = bool(item.get("b64_json")) or not source or source.startswith("data:")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Ungraded("garbage", f"The reply is not a list of images: it starts with {body[:120]!r}") from None
    if inline:
        try:
            content = base64.b64decode(source.rpartition(",")[2] + "==")  # Some servers leave the padding out.
        except ValueError:
            return source.encode(errors="replace")  # It then fails as a broken image.
    elif source.lower().startswith(("http://", "https://")):
        content = evidence.saved(evidence.ask(HttpRequest(route=source, save=True))[0]).read_bytes()
        refuse_a_page(content)
    else:
        raise Ungraded("garbage", f"The reply holds neither an image nor an http(s) URL: {brief(source)!r}")
    if not content:
        raise Ungraded("garbage", f"The reply holds no image: it starts with {body[:120]!r}")
    return content


def _as_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.convert("RGBA" if image.has_transparency_data else "RGB").save(file, "PNG", compress_level=3)
    return file.getvalue()


def _is_blank(image: Image.Image) -> bool:
    """Whether it is one flat colour over both white and black. Transparency alone can draw a shape, or hide one."""
    layer = image.convert("RGBA")
    views = (Image.alpha_composite(Image.new("RGBA", image.size, ground), layer) for ground in ("white", "black"))
    return all(max(ImageStat.Stat(view).stddev) < _BLANK_DEVIATION for view in views)
