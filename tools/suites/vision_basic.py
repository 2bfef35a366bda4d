"""Colour, shape, number, position and comparison, on plain figures."""

import math

from tools.answers import Json, case, count, phrase, suite
from tools.assets import Assets
from tools.drawing import GREY, INK, Canvas

COLOURS = {
    "red": "#e0261c",
    "green": "#1ca049",
    "blue": "#1f5fe0",
    "yellow": "#f7d417",
    "purple": "#8a34c2",
    "orange": "#f7820f",
}
SHAPES = ("circle", "square", "triangle", "star", "hexagon")
# Corners, the first corner's angle, and the radius of every second corner.
OUTLINES = {"square": (4, 45, 1.0), "triangle": (3, -90, 1.0), "star": (10, -90, 0.42), "hexagon": (6, 0, 1.0)}


def _canvas() -> Canvas:
    return Canvas(480, 360, "#fbfbf8")


def _shape(canvas: Canvas, kind: str, colour: str, x: float, y: float, radius: float) -> None:
    if kind == "circle":
        canvas.circle(x, y, radius * 0.9, COLOURS[colour])
        return
    corners, start, inner = OUTLINES[kind]
    spokes = [(math.radians(start + 360 * i / corners), radius * (inner if i % 2 else 1)) for i in range(corners)]
    canvas.polygon([(x + r * math.cos(a), y + r * math.sin(a)) for a, r in spokes], COLOURS[colour])


def _scatter(assets: Assets, name: str, things: list[tuple[str, str]]) -> str:
    canvas, rng = _canvas(), assets.random
    cells = rng.sample([(60 + 90 * column, 48 + 88 * row) for column in range(5) for row in range(4)], len(things))
    for (kind, colour), (x, y) in zip(things, cells, strict=True):
        _shape(canvas, kind, colour, x + rng.uniform(-10, 10), y + rng.uniform(-10, 10), 30)
    return assets.png(name, canvas.image())


def _single(assets: Assets) -> list[Json]:
    cases = []
    for index, (kind, colour) in enumerate(zip(SHAPES[:4], ("red", "blue", "green", "yellow"), strict=True), 1):
        canvas = _canvas()
        _shape(canvas, kind, colour, 240, 190, 130)
        image = assets.png(f"single-{index}", canvas.image())
        cases.append(
            case(
                f"colour-{index}", "colour", "What colour is the shape?", phrase(colour, COLOURS), image, p0=index == 1
            )
        )
        names = {"circle": "circle|circular|disc|disk", "triangle": "triangle|triangular", "star": "star|pentagram"}
        cases.append(
            case(
                f"shape-{index}",
                "shape",
                "Which shape is this?",
                phrase(names.get(kind, kind), SHAPES),
                image,
                p0=index == 1,
            )
        )
    return cases


def _counting(assets: Assets) -> list[Json]:
    cases = []
    for total in (2, 4, 7, 11):
        image = _scatter(assets, f"circles-{total}", [("circle", "blue")] * total)
        cases.append(case(f"count-{total}", "counting", "How many circles are there?", count(total), image))
    mixed = [("star", "red")] * 3 + [("star", "blue")] * 2 + [("square", "red")] * 5 + [("triangle", "green")] * 4
    image = _scatter(assets, "mixed", [*mixed, ("hexagon", "purple")])
    return [
        *cases,
        case("count-kind", "counting", "How many stars are there?", count(5), image),
        case("count-colour", "counting", "How many shapes are red?", count(8), image),
        case("count-both", "counting", "How many red stars are there?", count(3), image),
        case(
            "count-absent",
            "counting",
            "How many yellow shapes are there?",
            phrase("0|zero|none|no yellow", map(str, range(1, 16))),
            image,
        ),
        case("rare-colour", "colour", "Which colour is used only once?", phrase("purple|violet", COLOURS), image),
    ]


def _positions(assets: Assets) -> list[Json]:
    row, grid = _canvas(), _canvas()
    for index, (kind, colour, radius) in enumerate(
        [("triangle", "orange", 42), ("circle", "green", 66), ("star", "purple", 44), ("square", "blue", 24)]
    ):
        _shape(row, kind, colour, (62, 190, 322, 422)[index], 180, radius)
    layout = ["blue red green orange", "yellow green blue purple", "orange red yellow green"]
    for y, line in enumerate(layout):
        for x, colour in enumerate(line.split()):
            _shape(grid, "star" if (x, y) == (2, 1) else "circle", colour, 75 + 110 * x, 70 + 110 * y, 42)
    in_row, in_grid = assets.png("row", row.image()), assets.png("grid", grid.image())
    return [
        case("leftmost", "position", "Which kind of shape is furthest left?", phrase("triangle", SHAPES), in_row),
        case("largest", "comparison", "What colour is the largest shape?", phrase("green", COLOURS), in_row),
        case("smallest", "comparison", "What colour is the smallest shape?", phrase("blue", COLOURS), in_row),
        case(
            "between",
            "position",
            "What colour is the shape between the circle and the square?",
            phrase("purple|violet", COLOURS),
            in_row,
        ),
        case(
            "below-star",
            "position",
            "What colour is the circle directly below the star?",
            phrase("yellow", COLOURS),
            in_grid,
        ),
        case(
            "grid-cell",
            "position",
            "What colour is the second circle from the left in the bottom row?",
            phrase("red", COLOURS),
            in_grid,
        ),
    ]


def _clocks(assets: Assets) -> list[Json]:
    cases = []
    for index, (hour, minute) in enumerate(((3, 0), (7, 20), (10, 45)), 1):
        canvas = _canvas()
        canvas.circle(240, 180, 160, "white", INK, 6)

        def at(turn: float, radius: float) -> tuple[float, float]:
            return 240 + radius * math.sin(turn * math.tau), 180 - radius * math.cos(turn * math.tau)

        for tick in range(60):
            canvas.line([at(tick / 60, 152), at(tick / 60, 146 if tick % 5 else 140)], GREY, 1.5)
        for numeral in range(1, 13):
            canvas.text(*at(numeral / 12, 122), str(numeral), 22, face="bold", anchor="mm")
        canvas.line([at(0, 0), at((hour + minute / 60) / 12, 70)], INK, 8)
        canvas.line([at(0, 0), at(minute / 60, 108)], INK, 4)
        canvas.circle(240, 180, 8, INK)
        times = "|".join(f"{h}:{minute:02}" for h in (hour, f"{hour:02}", hour + 12))
        times += "" if minute else f"|{hour} o'clock|three o'clock"
        image = assets.png(f"clock-{index}", canvas.image())
        cases.append(case(f"clock-{index}", "clock", "What time does the clock show, as H:MM?", phrase(times), image))
    return cases


def _paths(assets: Assets) -> list[Json]:
    canvas = _canvas()
    lanes = [(0, 1, 3, 2), (1, 0, 1, 3), (2, 3, 2, 0), (3, 2, 0, 1)]
    for letter, stops, colour in zip("PQRS", lanes, ("blue", "red", "orange", "green"), strict=True):
        points = []
        for step in range(120):
            leg, part = divmod(step / 40, 1)
            start, end = stops[int(leg)], stops[int(leg) + 1]
            points.append((60 + 3 * step, 60 + 80 * (start + (end - start) * (1 - math.cos(part * math.pi)) / 2)))
        canvas.line(points, INK, 2.5)
        canvas.text(36, points[0][1], letter, 24, face="bold", anchor="mm")
        canvas.circle(*points[-1], 20, COLOURS[colour])
    image = assets.png("paths", canvas.image())
    return [
        case(
            f"trace-{letter.lower()}",
            "tracing",
            f"Follow the line that starts at {letter}. What colour is the dot at its end?",
            phrase(colour, COLOURS),
            image,
        )
        for letter, colour in (("P", "blue"), ("R", "orange"))
    ]


def _pairs(assets: Assets) -> list[Json]:
    images = []
    for name, star in (("before", "orange"), ("after", "green")):
        canvas = _canvas()
        for index, (kind, colour) in enumerate(
            [("circle", "red"), ("square", "blue"), ("star", star), ("triangle", "purple")]
        ):
            _shape(canvas, kind, colour, 140 + 200 * (index % 2), 100 + 170 * (index // 2), 62)
        images.append(assets.png(name, canvas.image()))
    few, many = (_scatter(assets, f"stars-{total}", [("star", "orange")] * total) for total in (3, 6))
    return [
        case(
            "changed-shape",
            "two-images",
            "Which kind of shape has a different colour in the second image?",
            phrase("star", SHAPES),
            *images,
        ),
        case(
            "count-across",
            "two-images",
            "How many stars are in the two images together?",
            count(9),
            few,
            many,
        ),
    ]


def build(assets: Assets) -> Json:
    cases = [each for part in (_single, _counting, _positions, _clocks, _paths, _pairs) for each in part(assets)]
    return suite(
        "Colour, shape, counting, position, clocks and tracing",
        "vision",
        cases,
        version="2",
        defaults={"max_tokens": 256},
    )
