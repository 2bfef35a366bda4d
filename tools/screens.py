"""Windows, terminals and the widgets of a web console."""

from collections.abc import Sequence

from PIL import Image

from tools.drawing import AMBER, BLUE, GREEN, GREY, INK, RED, RULE, Canvas, text_width

STATES = {"Running": GREEN, "OK": GREEN, "Paid": GREEN, "Stopped": GREY, "Failed": RED, "Overdue": RED, "Paused": AMBER}
MENU = ("Overview", "Containers", "Storage", "Backups", "Users", "Billing", "Settings")


def _title_bar(canvas: Canvas, fill: str) -> None:
    canvas.box((0, 0, canvas.width, 34), fill)
    for index, colour in enumerate(("#ff5f57", "#febc2e", "#28c840")):
        canvas.circle(18 + 19 * index, 17, 6, colour)


def terminal(title: str, text: str, size: int = 14) -> Image.Image:
    lines = text.split("\n")
    width = max(560, round(max(text_width(line, size, "mono") for line in lines)) + 32)
    canvas = Canvas(width, max(200, round(66 + len(lines) * size * 1.5)), "#15191f")
    _title_bar(canvas, "#30353d")
    canvas.text(width / 2, 17, title, 13, "#c3c9d1", anchor="mm")
    for index, line in enumerate(lines):
        colour = "#7ee787" if line.startswith("$") else "#dde3ea"
        canvas.text(14, 54 + index * size * 1.5, line, size, colour, "mono")
    return canvas.image()


def browser(address: str, height: int = 440) -> Canvas:
    canvas = Canvas(720, height, "#f6f7f9")
    _title_bar(canvas, "#dee1e6")
    canvas.box((90, 6, 690, 28), "white", radius=11)
    canvas.text(106, 17, address, 12, GREY)
    return canvas


def console(page: str, heading: str | None = None) -> Canvas:
    """A management console with `page` selected. Its content goes between x = 170 and 700, below y = 100."""
    canvas = browser("https://console.corp.example")
    canvas.box((0, 34, 150, canvas.height), "#1d2939")
    canvas.box((16, 52, 34, 70), BLUE, radius=5)
    canvas.text(42, 61, "Console", 16, "white", "bold")
    for index, item in enumerate(MENU):
        y = 106 + 36 * index
        if item == page:
            canvas.box((8, y - 15, 142, y + 15), BLUE, radius=6)
        canvas.text(20, y, item, 14, "white" if item == page else "#b4bdca")
    canvas.text(170, 68, heading or page, 21, face="bold")
    return canvas


def button(canvas: Canvas, x: float, y: float, label: str, fill: str = "white", ink: str = INK) -> float:
    """Draw a button and return where the next one goes."""
    right = x + text_width(label, 14, "bold") + 30
    canvas.box((x, y - 16, right, y + 16), fill, RULE if fill == "white" else None, 6)
    canvas.text((x + right) / 2, y, label, 14, ink, "bold", "mm")
    return right + 10


def field(canvas: Canvas, x: float, y: float, label: str, value: str, error: str = "", width: int = 250) -> None:
    canvas.text(x, y, label, 13, face="bold")
    canvas.box((x, y + 12, x + width, y + 44), "white", RED if error else RULE, 6, 2 if error else 1)
    canvas.text(x + 10, y + 28, value)
    canvas.text(x, y + 56, error, 12, RED)


def toggle(canvas: Canvas, x: float, y: float, on: bool) -> None:
    canvas.box((x, y - 11, x + 42, y + 11), GREEN if on else "#c4cad4", radius=11)
    canvas.circle(x + (31 if on else 11), y, 8, "white")


def checkbox(canvas: Canvas, x: float, y: float, ticked: bool) -> None:
    canvas.box((x - 8, y - 8, x + 8, y + 8), BLUE if ticked else "white", BLUE if ticked else GREY, 3)
    if ticked:
        canvas.line([(x - 4, y), (x - 1, y + 4), (x + 5, y - 4)], "white", 2)


def table(canvas: Canvas, columns: Sequence[int], rows: Sequence[Sequence[str]], top: int = 100) -> None:
    """The first row is the header; a cell that names a state becomes a badge."""
    canvas.box((170, top, 700, top + 36 * len(rows)), "white", RULE, 6)
    for index, row in enumerate(rows):
        y = top + 18 + 36 * index
        if index:
            canvas.line([(170, y - 18), (700, y - 18)])
        for x, cell in zip(columns, row, strict=True):
            if index and cell in STATES:
                canvas.box((x, y - 10, x + text_width(cell, 12, "bold") + 18, y + 10), STATES[cell], radius=10)
                canvas.text(x + 9, y, cell, 12, "white", "bold")
            else:
                canvas.text(x, y, cell, 14 if index else 13, INK if index else GREY, "sans" if index else "bold")


def dialog(title: str, message: str, buttons: Sequence[str], accent: str = RED) -> Image.Image:
    """A message box whose last button is the highlighted one."""
    canvas = Canvas(560, 290, "#5d7592")
    canvas.box((43, 39, 525, 259), "#485c74", radius=10)
    canvas.box((40, 34, 520, 254), "white", radius=10)
    canvas.circle(82, 78, 18, accent)
    canvas.text(82, 79, "!", 24, "white", "bold", "mm")
    canvas.text(116, 78, title, 18, face="bold")
    canvas.paragraph(116, 114, 380, message, 15)
    x = 510 - sum(text_width(label, 14, "bold") + 40 for label in buttons)
    for label in buttons[:-1]:
        x = button(canvas, x, 222, label)
    button(canvas, x, 222, buttons[-1], accent, "white")
    return canvas.image()
