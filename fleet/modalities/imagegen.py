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

from fleet.checks.base import brief
from fleet.checks.numbers import has_number, is_number
from fleet.errors import InputError
from fleet.modalities.base import Grade, Metrics
from fleet.modalities.from_file import FileModality, grade_of, graded, mean, refuse_a_page
from fleet.modalities.vision import image_part, sample_image
from fleet.results.config import ModalityName, Profile, Settings
from fleet.results.rows import CheckOutcome, ImagegenRow, Row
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
"""In levels out of 255: above what compression adds to one flat colour."""


class Question(SuiteRecord):
    question: NonEmptyStr
    expected: NonEmptyStr = "yes"

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, given: Any) -> Any:
        if isinstance(given, dict) and isinstance(given.get("expected"), bool):
            return given | {"expected": "yes" if given["expected"] else "no"}
        return {"question": given} if isinstance(given, str) else given

    @property
    def closed(self) -> bool:
        return self.expected.lower() in ("yes", "no")

    def accepts(self, answer: str) -> bool | None:
        """None if the answer cannot be read."""
        words = re.findall(r"\w+", answer.casefold())
        if self.closed:
            said = {words[0]} if words and words[0] in ("yes", "no") else {"yes", "no"}.intersection(words)
            return said == {self.expected.lower()} if len(said) == 1 else None
        if not words:
            return None
        if is_number(self.expected):
            return has_number(self.expected, answer)
        return " ".join(["", *re.findall(r"\w+", self.expected.casefold()), ""]) in " ".join(["", *words, ""])


class ImagegenCase(FileCase):
    prompt: NonEmptyStr
    size: NonEmptyStr | None = None
    steps: Count | None = None
    seed: Annotated[int, Numeric] | None = None
    questions: Annotated[tuple[Question, ...], BeforeValidator(as_list)] = ()
    min_adherence: Annotated[Amount, Field(le=1)] | None = None

    @field_validator("size")
    @classmethod
    def _width_by_height(cls, size: str) -> str:
        if not (match := _SIZE.fullmatch(size)):
            raise ValueError('must be a width and a height, such as "512x512"')
        return f"{match[1]}x{match[2]}"


class ImagegenOptions(Options):
    vision_model: NonEmptyStr | None = None


class ImagegenModality(FileModality[ImagegenCase, ImagegenOptions]):
    name: ClassVar[ModalityName] = "imagegen"
    case_type = ImagegenCase
    options_type = ImagegenOptions

    def __init__(self, suite: Suite[ImagegenCase], profile: Profile, settings: Settings, scratch: Path) -> None:
        super().__init__(suite, profile, settings, scratch)
        self.viewer = settings.vision_model or self.options.vision_model
        for case in suite.cases:
            if case.min_adherence is not None and not (self.viewer and case.questions):
                raise InputError(
                    f'{suite.path}, case {case.id}: "min_adherence" needs "questions", '
                    'and the suite\'s "vision_model" or --vision-model.'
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
        return (self._ask(sample_image(self.scratch), Question(question="Is this grey?")),) if self.viewer else ()

    def describe(self, case: ImagegenCase) -> Mapping[str, Any]:
        return {"prompt": case.prompt}

    def _ask(self, picture: Media, question: Question) -> HttpRequest:
        form = "Answer yes or no." if question.closed else "Answer in a few words."
        content = [image_part(picture), {"type": "text", "text": f"{question.question}\n{form}"}]
        body = {"messages": [{"role": "user", "content": content}], "temperature": 0, "max_tokens": 512}
        return HttpRequest(CHAT, body, model=self.viewer)

    def grade(self, case: ImagegenCase, evidence: Evidence) -> Grade:
        content = _image_bytes(evidence)
        try:
            image = decode_image(io.BytesIO(content))
        except ValueError as error:
            detail = f"the reply {error}" if content else "the reply holds no image"
            return grade_of([CheckOutcome(check="image", passed=False, detail=detail)], {})
        artifact = evidence.keep(content if image.format == "PNG" else _as_png(image), ".png")
        fields: dict[str, Any] = {"width": image.width, "height": image.height, "artifact": artifact}
        blank = _is_blank(image)
        checks = [CheckOutcome(check="image", passed=not blank, detail="the image is blank" if blank else None)]
        if wanted := _SIZE.fullmatch(str(self._body(case).get("size"))):
            fits = image.size == (int(wanted[1]), int(wanted[2]))
            checks.append(CheckOutcome(check="size", passed=fits, detail=f"it is {image.width}x{image.height}"))
        if self.viewer and case.questions:
            answers = () if blank else self._answers(case, evidence, fields)
            fields |= {"answers": answers, "adherence": sum(a["passed"] for a in answers) / len(case.questions)}
            if case.min_adherence is not None:
                enough = fields["adherence"] >= case.min_adherence
                checks.append(CheckOutcome(check="min_adherence", passed=enough, detail=f"{fields['adherence']:.2f}"))
        return grade_of(checks, fields)

    def _answers(self, case: ImagegenCase, evidence: Evidence, fields: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        picture = Media(evidence.folder / fields["artifact"], "image/png")
        replies = evidence.ask(*(self._ask(picture, question) for question in case.questions))
        answers = []
        for question, reply in zip(case.questions, replies, strict=True):
            text = read_answer(reply).text
            if (passed := question.accepts(text)) is None:
                problem = f"{self.viewer} gave no readable answer to {question.question!r}: {brief(text)!r}"
                raise Ungraded("judge", problem, **fields)
            answers.append(question.model_dump() | {"answer": text, "passed": passed})
        return tuple(answers)

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        done = graded(rows, ImagegenRow)
        metrics: Metrics = {"seconds_per_image": mean(row.wall_s for row in done if row.artifact)}
        if self.viewer:
            asked = {case.id for case in self.suite.cases if case.questions}
            adherence = mean(row.adherence or 0 for row in done if row.id in asked)
            metrics |= {"adherence": adherence, "vision_model": self.viewer}
        return metrics


def _image_bytes(evidence: Evidence) -> bytes:
    """Empty if a well-formed reply has none, as after a safety filter."""
    body = evidence.saved(evidence.replies[0]).read_bytes()
    try:
        item: Any = next(iter(json.loads(body)["data"]), {})
        source = item.get("b64_json") or item.get("url") or ""
        inline = bool(item.get("b64_json")) or not source or source.startswith("data:")
        encoded = source.rpartition(",")[2]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Ungraded("garbage", f"The reply is not a list of images: it starts with {body[:120]!r}") from None
    if inline:
        try:
            return base64.b64decode(encoded + "==")  # Some servers leave the padding out.
        except ValueError:
            return b""
    if not source.lower().startswith(("http://", "https://")):
        raise Ungraded("garbage", f"The reply holds neither an image nor an http(s) URL: {brief(source)!r}")
    content = evidence.saved(evidence.ask(HttpRequest(route=source, save=True))[0]).read_bytes()
    refuse_a_page(content)
    return content


def _as_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.convert("RGBA" if image.has_transparency_data else "RGB").save(file, "PNG", compress_level=3)
    return file.getvalue()


def _is_blank(image: Image.Image) -> bool:
    """One flat colour on any background: a shape may be drawn in transparency alone, or hidden by it."""
    layer = image.convert("RGBA")
    views = (Image.alpha_composite(Image.new("RGBA", image.size, ground), layer) for ground in ("white", "black"))
    return all(max(ImageStat.Stat(view).stddev) < _BLANK_DEVIATION for view in views)
