"""Where one suite's files go, and the seeded generator that they are drawn with."""

import random
from pathlib import Path

from PIL import Image


class Assets:
    def __init__(self, folder: Path, suite: str) -> None:
        self._folder = folder
        self._suite = suite
        self.random = random.Random(suite)

    def place(self, file_name: str) -> tuple[Path, str]:
        """Return where to write a file, and how the suite refers to it."""
        relative = f"assets/{self._suite}/{file_name}"
        path = self._folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        return path, relative

    def png(self, name: str, image: Image.Image) -> str:
        path, relative = self.place(f"{name}.png")
        image.save(path)
        return relative

    def jpeg(self, name: str, image: Image.Image, quality: int = 75) -> str:
        path, relative = self.place(f"{name}.jpg")
        image.save(path, quality=quality)
        return relative
