"""Questions about images, and reading the text in them."""

import io
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, model_validator

from fleet.checks.base import Check
from fleet.checks.ocr import CharacterErrorRate, Reference
from fleet.core import Metrics
from fleet.files import write_atomic
from fleet.modalities.chat_case import InferenceCase
from fleet.modalities.inference import ChatModality
from fleet.results.config import ModalityName
from fleet.results.rows import Row, VisionRow
from fleet.suite.assets import Asset, ImageFile
from fleet.suite.scalars import Amount, NonEmptyStr, as_list
from fleet.wire.requests import Media

_Images = Annotated[tuple[ImageFile, ...], BeforeValidator(as_list, json_schema_input_type=list[str] | str)]


class VisionCase(InferenceCase):
    image: _Images = ()
    images: _Images = ()
    reference: NonEmptyStr | None = None
    max_cer: Amount | None = None

    @model_validator(mode="after")
    def _readable(self) -> "VisionCase":
        if self.image and self.images:
            raise ValueError('it has both "image" and "images"; list them all in "images"')
        if self.max_cer is not None and self.reference is None:
            raise ValueError('"max_cer" needs a "reference" to compare the answer with')
        return self

    def has_check(self) -> bool:
        deciding = [name for name, _, _ in self.checks() if name != "reference"]
        if self.reference is not None and not deciding:
            raise ValueError('"reference" alone checks nothing; add "max_cer", such as 0.1')
        return bool(deciding)

    def checks(self) -> Iterator[tuple[str, Check, Any]]:
        yield from super().checks()
        if self.reference is not None:
            name = "reference" if self.max_cer is None else "max_cer"
            yield name, CharacterErrorRate(), Reference(self.reference, self.max_cer)

    @property
    def pictures(self) -> tuple[Asset, ...]:
        return self.image or self.images


def image_part(media: Media) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": media}}


def sample_image(scratch: Path) -> Media:
    """A small picture that belongs to no case."""
    from PIL import Image

    path = scratch / "warm-up.png"
    if not path.exists():
        content = io.BytesIO()
        Image.linear_gradient("L").resize((64, 64)).convert("RGB").save(content, "PNG")
        write_atomic(path, content.getvalue())
    return Media(path, "image/png")


class VisionModality(ChatModality[VisionCase]):
    name: ClassVar[ModalityName] = "vision"
    case_type = VisionCase

    def warm_up_content(self, text: str) -> Any:
        return [image_part(sample_image(self.scratch)), {"type": "text", "text": text}]

    def conversation(self, case: VisionCase) -> list[dict[str, Any]]:
        messages = case.conversation()
        if case.pictures:
            last = max(index for index, message in enumerate(messages) if message["role"] == "user")
            content = messages[last]["content"]
            parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
            messages[last] = messages[last] | {"content": [*(image_part(p.media) for p in case.pictures), *parts]}
        return messages

    def describe(self, case: VisionCase) -> Mapping[str, Any]:
        inputs = tuple(picture.in_run for picture in case.pictures)
        return {**super().describe(case), "inputs": inputs, "reference": case.reference}

    def metrics(self, rows: Iterable[Row]) -> Metrics:
        rows = list(rows)
        read = [
            (row.cer, len(" ".join(row.reference.split())))
            for row in rows
            if isinstance(row, VisionRow) and row.reference and row.status != "error"
        ]
        metrics = super().metrics(rows)
        if read:
            # An attempt with no reply, such as one that timed out, counts as all wrong.
            metrics["cer"] = sum((1 if cer is None else cer) * n for cer, n in read) / sum(n for _, n in read)
        return metrics
