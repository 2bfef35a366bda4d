"""Printed things: pages, ruled tables, till receipts and labels."""

import random
from collections.abc import Sequence

from tools.drawing import GREY, INK, Canvas


def letterhead(company: str, title: str = "", colour: str = "#23406e", height: int = 640) -> Canvas:
    page = Canvas(500, height)
    page.polygon([(36, 58), (50, 32), (64, 58)], colour)
    page.text(74, 40, company, 16, colour, "bold")
    page.text(74, 57, f"www.{company.split()[0].lower()}.example", 10, GREY)
    page.text(464, 46, title, 18, colour, "bold", "rm")
    page.line([(36, 76), (464, 76)], colour, 1.5)
    page.text(250, height - 22, "Page 1 of 1", 9, GREY, anchor="mm")
    return page


def ruled_table(
    page: Canvas, top: float, columns: Sequence[int], rows: Sequence[Sequence[str]], size: int = 13
) -> float:
    """The first column starts at its position and the others end at theirs. Returns the height below the table."""
    step = size * 2
    page.box((36, top, page.width - 36, top + step), "#e6e9ee")
    for index, row in enumerate(rows):
        y = top + step * index
        for column, (x, cell) in enumerate(zip(columns, row, strict=True)):
            page.text(x, y + size, cell, size, INK, "sans" if index else "bold", "rm" if column else "lm")
        page.line([(36, y + step), (page.width - 36, y + step)], "#aab0b9")
    return top + step * len(rows) + 24


def barcode(page: Canvas, rng: random.Random, left: float, top: float, right: float, bottom: float) -> None:
    while left < right:
        width = rng.choice((1, 1, 2, 3))
        page.box((left, top, left + width, bottom), "black")
        left += width + rng.choice((2, 2, 3, 4))


def signature(page: Canvas, rng: random.Random, x: float, y: float) -> None:
    page.line([(x + 5 * i + rng.uniform(-6, 6), y + rng.uniform(-13, 9) * (1 - i / 24)) for i in range(20)], "#203a8f")


def receipt(rng: random.Random, shop: str, items: Sequence[tuple[str, float]]) -> Canvas:
    page = Canvas(380, 330 + 22 * len(items), "#6e5c4b")
    page.box((36, 14, 344, page.height - 14), "#fdfdf9")
    total = sum(price for _, price in items)
    lines = [
        shop.upper().center(30),
        f"Till {rng.randint(1, 9)}   14/03/2026   {rng.randint(10, 19)}:{rng.randint(10, 59)}".center(30),
        "-" * 30,
        *(f"{name:<22}{price:>8.2f}" for name, price in items),
        "-" * 30,
        f"{'TOTAL':<22}{total:>8.2f}",
        f"{'CASH':<22}{100:>8.2f}",
        f"{'CHANGE':<22}{100 - total:>8.2f}",
        "",
        "THANK YOU - CALL AGAIN".center(30),
    ]
    for index, line in enumerate(lines):
        page.text(55, 48 + 22 * index, line, 15, "#30302e", "typed")
    barcode(page, rng, 90, page.height - 78, 290, page.height - 38)
    return page


def rating_plate(rng: random.Random, maker: str, rows: Sequence[tuple[str, str]]) -> Canvas:
    page = Canvas(520, 200 + 30 * len(rows), "#33373d")
    page.box((30, 26, 490, page.height - 26), "#e9eaec", "#9ba0a8", 12, 2)
    page.text(54, 60, maker, 22, face="bold")
    page.line([(54, 82), (466, 82)], INK, 2)
    for index, (label, value) in enumerate(rows):
        page.text(54, 108 + 30 * index, label, 14, face="bold")
        page.text(170, 108 + 30 * index, value, 17, face="mono")
    barcode(page, rng, 54, page.height - 92, 340, page.height - 48)
    return page
