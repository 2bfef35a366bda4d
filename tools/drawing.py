"""A canvas that draws at twice the size for smooth edges, and the wear that a scanner adds.

Fonts come from Debian's fonts-liberation and fonts-dejavu-core.
"""

import math
import random
from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

Point = tuple[float, float]
Box = tuple[float, float, float, float]

SCALE = 2
INK, GREY, RULE = "#1f2328", "#667085", "#d0d5dd"
RED, GREEN, BLUE, AMBER = "#d92d20", "#16964f", "#1f6feb", "#f2a007"
FONTS = {
    "sans": "LiberationSans-Regular.ttf",
    "bold": "LiberationSans-Bold.ttf",
    "serif": "LiberationSerif-Regular.ttf",
    "serif-bold": "LiberationSerif-Bold.ttf",
    "italic": "LiberationSerif-Italic.ttf",
    "typed": "LiberationMono-Regular.ttf",
    "mono": "DejaVuSansMono.ttf",
}


@cache
def _font(face: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(FONTS[face], size * SCALE)


def text_width(text: str, size: int, face: str = "sans") -> float:
    return _font(face, size).getlength(text) / SCALE


class Canvas:
    def __init__(self, width: int, height: int, colour: str = "white") -> None:
        self.width, self.height = width, height
        self._image = Image.new("RGB", (width * SCALE, height * SCALE), colour)
        self._draw = ImageDraw.Draw(self._image)

    def text(
        self, x: float, y: float, text: str, size: int = 14, fill: str = INK, face: str = "sans", anchor: str = "lm"
    ) -> None:
        self._draw.text((x * SCALE, y * SCALE), text, fill, _font(face, size), anchor)

    def paragraph(
        self, x: float, y: float, width: float, text: str, size: int = 14, fill: str = INK, face: str = "sans"
    ) -> float:
        """Draw wrapped text and return the height at which the next line would go."""
        for block in text.split("\n"):
            line = ""
            for word in block.split(" "):
                if line and text_width(line + word, size, face) > width:
                    self.text(x, y, line, size, fill, face)
                    line, y = "", y + size * 1.45
                line += word + " "
            self.text(x, y, line, size, fill, face)
            y += size * 1.45
        return y

    def box(
        self, box: Box, fill: str | None = None, outline: str | None = None, radius: int = 0, width: int = 1
    ) -> None:
        self._draw.rounded_rectangle([round(v * SCALE) for v in box], radius * SCALE, fill, outline, width * SCALE)

    def circle(
        self, x: float, y: float, radius: float, fill: str | None, outline: str | None = None, width: int = 1
    ) -> None:
        self._draw.circle((x * SCALE, y * SCALE), radius * SCALE, fill, outline, width * SCALE)

    def wedge(self, box: Box, start: float, end: float, fill: str) -> None:
        self._draw.pieslice([v * SCALE for v in box], start, end, fill, "white", 2 * SCALE)

    def polygon(self, points: Sequence[Point], fill: str, outline: str | None = None) -> None:
        self._draw.polygon([(x * SCALE, y * SCALE) for x, y in points], fill, outline, SCALE)

    def line(self, points: Sequence[Point], fill: str = RULE, width: float = 1) -> None:
        self._draw.line([(x * SCALE, y * SCALE) for x, y in points], fill, round(width * SCALE), "curve")

    def arrow(self, points: Sequence[Point], fill: str = INK, width: float = 1.5) -> None:
        (x0, y0), (x, y) = points[-2:]
        angle, size = math.atan2(y - y0, x - x0), 6 + 3 * width
        self.line([*points[:-1], (x - size / 2 * math.cos(angle), y - size / 2 * math.sin(angle))], fill, width)
        self.polygon(
            [(x, y), *((x - size * math.cos(angle + a), y - size * math.sin(angle + a)) for a in (-0.42, 0.42))], fill
        )

    def image(self) -> Image.Image:
        return self._image.reduce(SCALE)


def scanned(page: Canvas, rng: random.Random, wear: float = 1.0) -> Image.Image:
    """Skew, blur, uneven light and grain, each in proportion to `wear`."""
    angle = rng.choice((-1, 1)) * rng.uniform(0.4, 1.1) * wear
    image = page.image().rotate(angle, Image.Resampling.BICUBIC, fillcolor="#d9d9d6")
    pixels = np.asarray(image.filter(ImageFilter.GaussianBlur(0.35 * wear)), float)
    light = np.linspace(1, 1 - 0.05 * wear, page.width)[None, :, None] * np.array([0.985, 0.98, 0.96])
    grain = np.random.default_rng(rng.getrandbits(32)).normal(0, 3 * wear, (page.height, page.width, 1))
    return Image.fromarray((pixels * light + grain).clip(0, 255).astype(np.uint8))
