"""Charts, and diagrams of boxes and links."""

import math
from collections.abc import Mapping, Sequence

from tools.drawing import AMBER, BLUE, GREEN, GREY, INK, RED, Canvas, Point

SERIES = (BLUE, AMBER, GREEN, RED, "#8a4fd0")


def titled(title: str, width: int = 600, height: int = 400) -> Canvas:
    canvas = Canvas(width, height)
    canvas.text(width / 2, 24, title, 17, face="bold", anchor="mm")
    return canvas


def _axes(title: str, labels: Sequence[str], top: int, step: int) -> tuple[Canvas, list[float]]:
    canvas = titled(title)
    for value in range(0, top + 1, step):
        y = 350 - 280 * value / top
        canvas.line([(60, y), (570, y)], "#e2e5ea" if value else INK)
        canvas.text(52, y, str(value), 13, GREY, anchor="rm")
    xs = [60 + 510 * (index + 0.5) / len(labels) for index in range(len(labels))]
    for x, label in zip(xs, labels, strict=True):
        canvas.text(x, 368, label, 13, anchor="mm")
    return canvas, xs


def bar_chart(title: str, values: Mapping[str, int], top: int, step: int) -> Canvas:
    canvas, xs = _axes(title, list(values), top, step)
    for x, value in zip(xs, values.values(), strict=True):
        canvas.box((x - 26, 350 - 280 * value / top, x + 26, 350), BLUE)
    return canvas


def line_chart(title: str, labels: Sequence[str], series: Mapping[str, Sequence[int]], top: int, step: int) -> Canvas:
    canvas, xs = _axes(title, labels, top, step)
    for index, ((name, values), colour) in enumerate(zip(series.items(), SERIES, strict=False)):
        points = [(x, 350 - 280 * value / top) for x, value in zip(xs, values, strict=True)]
        canvas.line(points, colour, 2.5)
        for point in points:
            canvas.circle(*point, 4, colour)
        canvas.line([(70 + 120 * index, 52), (92 + 120 * index, 52)], colour, 3)
        canvas.text(98 + 120 * index, 52, name, 13)
    return canvas


def pie_chart(title: str, percentages: Mapping[str, int]) -> Canvas:
    canvas, angle = titled(title), -90.0
    for index, ((name, share), colour) in enumerate(zip(percentages.items(), SERIES, strict=False)):
        canvas.wedge((50, 60, 360, 370), angle, angle + 3.6 * share, colour)
        middle, angle = math.radians(angle + 1.8 * share), angle + 3.6 * share
        canvas.text(205 + 108 * math.cos(middle), 215 + 108 * math.sin(middle), f"{share}%", 16, "white", "bold", "mm")
        canvas.box((410, 140 + 32 * index, 428, 158 + 32 * index), colour)
        canvas.text(438, 149 + 32 * index, name, 15)
    return canvas


def _border(centre: Point, towards: Point) -> Point:
    dx, dy = towards[0] - centre[0], towards[1] - centre[1]
    share = 1 / max(abs(dx) / 54, abs(dy) / 21)
    return centre[0] + dx * share, centre[1] + dy * share


def graph(
    title: str, nodes: Mapping[str, Point], links: Sequence[tuple[str, str, str]], directed: bool = True
) -> Canvas:
    """Links are (from, to, label). A node whose name ends in `?` is a decision."""
    canvas = titled(title, 640, 420)
    for source, target, label in links:
        ends = [_border(nodes[source], nodes[target]), _border(nodes[target], nodes[source])]
        if target.endswith("?") and ends[0][0] == ends[1][0]:
            ends[1] = (ends[1][0], ends[1][1] - 10)
        (canvas.arrow if directed else canvas.line)(ends, "#475467", 1.5)
        if label:
            x, y = (ends[0][0] + ends[1][0]) / 2, (ends[0][1] + ends[1][1]) / 2
            canvas.box((x - 4 * len(label) - 4, y - 9, x + 4 * len(label) + 4, y + 9), "white")
            canvas.text(x, y, label, 14, "#9a3412", anchor="mm")
    for name, (x, y) in nodes.items():
        if name.endswith("?"):
            canvas.polygon([(x - 84, y), (x, y - 31), (x + 84, y), (x, y + 31)], "#fff2cc", "#c9a227")
        else:
            canvas.box((x - 53, y - 20, x + 53, y + 20), "#dae8fc", "#5b82b8", 6)
        canvas.text(x, y, name, 14, anchor="mm")
    return canvas
