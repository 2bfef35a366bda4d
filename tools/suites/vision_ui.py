"""Reading the state of a user interface from a screenshot."""

from tools.answers import Json, case, count, number, phrase, suite
from tools.assets import Assets
from tools.drawing import AMBER, BLUE, GREEN, GREY, RED, RULE, Canvas
from tools.screens import MENU, browser, button, checkbox, console, dialog, field, table, toggle


def _sign_in(assets: Assets) -> list[Json]:
    page = browser("https://id.corp.example/session")
    page.box((205, 60, 515, 410), "white", RULE, 10)
    page.text(360, 98, "Welcome back", 24, face="bold", anchor="mm")
    field(page, 235, 144, "Username", "backup-operator")
    field(page, 235, 214, "Password", "•" * 11)
    checkbox(page, 244, 292, False)
    page.text(262, 292, "Remember this device")
    button(page, 235, 338, "Sign in", BLUE, "white")
    page.text(235, 382, "Forgot your password?", 13, BLUE)
    image = assets.png("sign-in", page.image())
    return [
        case("heading", "text", "What is the large heading on the page?", phrase("Welcome back"), image, p0=True),
        case(
            "button-label", "text", "What is written on the blue button?", phrase("Sign in", ["Forgot"]), image, p0=True
        ),
        case("username", "form", "Which username has been typed in?", phrase("backup-operator"), image),
        case("address-bar", "text", "Which host name is in the address bar?", phrase("id.corp.example"), image),
    ]


def _dialog(assets: Assets) -> list[Json]:
    message = "The volume archive-07 and its 14 snapshots will be removed. This cannot be undone."
    image = assets.png("dialog", dialog("Are you sure?", message, ["Cancel", "Export first", "Delete"]))
    return [
        case(
            "danger-button",
            "dialog",
            "What is written on the red button?",
            phrase("Delete", ["Cancel", "Export"]),
            image,
        ),
        case("dialog-subject", "dialog", "What is the name of the volume?", phrase("archive-07"), image),
        case("dialog-buttons", "dialog", "How many buttons does the dialog have?", count(3), image),
    ]


def _containers(assets: Assets) -> list[Json]:
    rows = [
        ("gateway", "Running", "pve1", "12%", "512 MB"),
        ("postgres", "Running", "pve2", "64%", "8 GB"),
        ("wiki", "Stopped", "pve1", "0%", "1 GB"),
        ("mailer", "Failed", "pve3", "0%", "768 MB"),
        ("indexer", "Running", "pve2", "91%", "4 GB"),
        ("grafana", "Running", "pve3", "7%", "2 GB"),
        ("runner", "Stopped", "pve2", "0%", "16 GB"),
    ]
    names, page = [row[0] for row in rows], console("Containers")
    button(page, 610, 68, "Create", BLUE, "white")
    table(page, (218, 340, 450, 530, 610), [("Name", "Status", "Node", "CPU", "Memory"), *rows])
    for index, name in enumerate(names):
        checkbox(page, 192, 154 + 36 * index, name == "grafana")
    page.text(170, 412, "Showing 1 to 7 of 38", 13, GREY)
    image = assets.png("containers", page.image())
    return [
        case("failed-row", "table", "Which container has failed?", phrase("mailer", names), image),
        case("busiest-row", "table", "Which container uses the most CPU?", phrase("indexer", names), image),
        case("ticked-row", "state", "Which container's checkbox is ticked?", phrase("grafana", names), image),
        case("running-rows", "table", "How many of the containers shown are running?", count(4), image),
        case(
            "memory-on-node",
            "reasoning",
            "How many GB of memory do the running containers on pve2 have together?",
            number(12),
            image,
        ),
        case(
            "page-count", "reasoning", "At this page size, how many pages does the whole list take?", number(6), image
        ),
    ]


def _settings(assets: Assets) -> list[Json]:
    options, images = (
        ["Email alerts", "Weekly digest", "Automatic updates", "Audit log", "Guest access", "Dark theme"],
        [],
    )
    tabs = ["General", "Network", "Preferences", "Advanced"]
    for name, states in (("settings", "110111"), ("settings-later", "110101")):
        page = console("Settings")
        for index, tab in enumerate(tabs):
            page.text(180 + 110 * index, 108, tab, 14, BLUE if index == 2 else GREY)
        page.line([(394, 124), (482, 124)], BLUE, 3)
        page.box((170, 136, 700, 412), "white", RULE, 8)
        for index, (option, state) in enumerate(zip(options, states, strict=True)):
            page.text(192, 164 + 44 * index, option, 15)
            toggle(page, 636, 164 + 44 * index, state == "1")
        images.append(assets.png(name, page.image()))
    return [
        case("switch-off", "state", "Which setting is switched off?", phrase("Automatic updates", options), images[0]),
        case("switches-on", "state", "How many switches are on?", count(4), images[1]),
        case(
            "active-tab",
            "navigation",
            "Which of the four tabs above the list is active?",
            phrase("Preferences", tabs),
            images[0],
        ),
        case(
            "switch-changed",
            "two-images",
            "Which setting differs between the two screenshots?",
            phrase("Guest access", options),
            *images,
        ),
    ]


def _form(assets: Assets) -> list[Json]:
    page, labels = console("Backups", "New job"), ["Job name", "Server", "Port", "Retention", "Contact", "Time zone"]
    for index, (label, value) in enumerate(
        zip(labels, ["nightly-db", "vault.corp.example", "80077", "21", "", "UTC"], strict=True)
    ):
        field(
            page,
            170 + 275 * (index % 2),
            116 + 84 * (index // 2),
            label,
            value,
            "This value is out of range." * (label == "Port"),
        )
    x = button(page, button(page, 170, 390, "Back"), 390, "Test connection")
    button(page, x, 390, "Save", "#e8eaee", "#b0b6c0")
    image = assets.png("form", page.image())
    return [
        case(
            "invalid-field",
            "form",
            "What is the label of the field that shows an error?",
            phrase("Port", labels),
            image,
        ),
        case("empty-field", "form", "What is the label of the empty field?", phrase("Contact", labels), image),
        case("field-value", "form", "What is the value of Retention?", number(21), image),
        case(
            "disabled-button", "state", "Which button is disabled?", phrase("Save", ["Back", "Test connection"]), image
        ),
        case("menu-item", "navigation", "Which item is selected in the side menu?", phrase("Backups", MENU), image),
    ]


def _meter(page: Canvas, y: float, label: str, share: float) -> None:
    page.text(190, y, label)
    page.box((290, y - 7, 680, y + 7), "#e4e7ec", radius=7)
    page.box((290, y - 7, 290 + 390 * share, y + 7), BLUE, radius=7)


def _overview(assets: Assets) -> list[Json]:
    page, pools = console("Overview"), {"local": 0.32, "media": 0.71, "scratch": 0.14, "vault": 0.86, "images": 0.58}
    tiles = [("Requests", "8,412", GREEN), ("Open alerts", "17", RED), ("Latency", "236 ms", AMBER)]
    for index, (label, value, colour) in enumerate(tiles):
        x = 170 + 180 * index
        page.box((x, 96, x + 170, 180), "white", RULE, 8)
        page.text(x + 16, 118, label, 13, GREY)
        page.text(x + 16, 152, value, 28, face="bold")
        page.circle(x + 150, 118, 6, colour)
    page.box((170, 194, 700, 420), "white", RULE, 8)
    page.text(190, 218, "Pool usage", 15, face="bold")
    for index, (pool, share) in enumerate(pools.items()):
        _meter(page, 256 + 34 * index, pool, share)
    image = assets.png("overview", page.image())
    return [
        case("tile-value", "dashboard", "How many open alerts are there?", number(17), image),
        case(
            "tile-colour",
            "dashboard",
            "What is the title of the tile with a green dot?",
            phrase("Requests", ["alerts", "Latency"]),
            image,
        ),
        case("fullest-pool", "dashboard", "Which pool is the fullest?", phrase("vault", pools), image),
        case("pools-over-half", "dashboard", "How many pools are more than half full?", count(3), image),
    ]


def _wizard(assets: Assets) -> list[Json]:
    page, steps = console("Containers", "Create container"), ["Template", "Disks", "Size", "Network", "Confirm"]
    page.line([(215, 120), (655, 120)], RULE, 2)
    for index, step in enumerate(steps):
        x = 215 + 110 * index
        page.circle(x, 120, 14, GREEN if index < 2 else BLUE if index == 2 else "#c4cad4")
        page.text(x, 120, str(index + 1), 14, "white", "bold", "mm")
        page.text(x, 150, step, 13, anchor="mm")
    plans = [
        ("Micro", "1", "1 GB", "4.00"),
        ("Standard", "2", "4 GB", "14.00"),
        ("Compute", "8", "6 GB", "33.00"),
        ("Balanced", "4", "8 GB", "36.00"),
        ("Large", "8", "16 GB", "58.00"),
    ]
    table(page, (218, 380, 470, 580), [("Plan", "Cores", "Memory", "Monthly"), *plans], 180)
    for index in range(len(plans)):
        page.circle(192, 234 + 36 * index, 8, "white", BLUE if index == 1 else GREY, 5 if index == 1 else 1)
    image, names = assets.png("wizard", page.image()), [plan[0] for plan in plans]
    return [
        case("chosen-radio", "state", "Which plan is selected?", phrase("Standard", names), image),
        case(
            "next-step",
            "navigation",
            "What is the name of the step after the current one?",
            phrase("Network", ["Template", "Disks", "Confirm"]),
            image,
        ),
        case(
            "cheapest-fit",
            "reasoning",
            "Which is the cheapest plan with at least 4 cores and at least 8 GB?",
            phrase("Balanced", names),
            image,
        ),
        case(
            "upgrade-cost",
            "reasoning",
            "How much more per month than the selected plan does the dearest plan cost?",
            number(44),
            image,
        ),
    ]


def build(assets: Assets) -> Json:
    parts = (_sign_in, _dialog, _containers, _settings, _form, _overview, _wizard)
    cases = [each for part in parts for each in part(assets)]
    return suite(
        "Forms, tables, switches and dialogs in screenshots", "vision", cases, version="2", defaults={"max_tokens": 256}
    )
