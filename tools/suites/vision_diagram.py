"""Charts, flowcharts, architectures, networks, sequence diagrams and schedules."""

from tools.answers import Json, case, count, number, phrase, suite
from tools.assets import Assets
from tools.charts import bar_chart, graph, line_chart, pie_chart, titled
from tools.drawing import BLUE, GREY, RULE


def _charts(assets: Assets) -> list[Json]:
    teams = {"Sales": 30, "Support": 80, "Finance": 10, "Legal": 20, "Design": 60, "Research": 50}
    bars = assets.png("bars", bar_chart("Tickets by team", teams, 90, 10).image())
    series = {
        "Frankfurt": [20, 30, 40, 60, 70, 90],
        "Dublin": [70, 65, 55, 45, 40, 35],
        "Oslo": [10, 15, 80, 20, 15, 10],
    }
    lines = assets.png(
        "lines", line_chart("Load by site", [str(year) for year in range(2020, 2026)], series, 100, 20).image()
    )
    shares = {"Video": 41, "Backups": 24, "Logs": 17, "Mail": 11, "Source": 7}
    pie = assets.png("pie", pie_chart("Storage by content", shares).image())
    return [
        case(
            "chart-kind",
            "chart",
            "What kind of chart is this?",
            phrase("pie", ["bar", "line", "scatter"]),
            pie,
            p0=True,
        ),
        case("tallest-bar", "chart", "Which team has the most tickets?", phrase("Support", teams), bars, p0=True),
        case("shortest-bar", "chart", "Which team has the fewest tickets?", phrase("Finance", teams), bars),
        case("bar-value", "chart", "How many tickets does Design have?", number(60), bars),
        case("bar-difference", "chart", "How many more tickets does Research have than Legal?", number(30), bars),
        case("falling-line", "chart", "Which site's load falls every year?", phrase("Dublin", series), lines),
        case("line-peak", "chart", "In which year does Oslo's load peak?", number(2022), lines),
        case("lines-cross", "chart", "In which year is Frankfurt first above Dublin?", number(2023), lines),
        case("largest-slice", "chart", "Which content takes the most storage?", phrase("Video", shares), pie),
        case("two-slices", "chart", "What percentage do Logs and Mail take together?", number(28), pie),
    ]


def _flowchart(assets: Assets) -> list[Json]:
    nodes = {
        "Alert fires": (200, 70),
        "Host up?": (200, 160),
        "Disk > 90%?": (200, 270),
        "Restart app": (200, 375),
        "Power cycle": (420, 160),
        "Purge logs": (420, 270),
        "Notify owner": (565, 270),
        "Close ticket": (420, 375),
    }
    links = [
        ("Alert fires", "Host up?", ""),
        ("Host up?", "Power cycle", "no"),
        ("Host up?", "Disk > 90%?", "yes"),
        ("Disk > 90%?", "Purge logs", "yes"),
        ("Disk > 90%?", "Restart app", "no"),
        ("Purge logs", "Notify owner", ""),
        ("Restart app", "Close ticket", ""),
    ]
    image, actions = assets.png("flowchart", graph("On-call runbook", nodes, links).image()), list(nodes)[3:]
    return [
        case(
            "first-step",
            "flowchart",
            "What is written in the first box of the flowchart?",
            phrase("Alert fires", actions),
            image,
        ),
        case("decisions", "flowchart", "How many decision diamonds are there?", count(2), image),
        case(
            "no-branch",
            "flowchart",
            "Which action is taken if the host is down?",
            phrase("Power cycle", actions),
            image,
        ),
        case(
            "follow-flow",
            "flowchart",
            "The host is up and its disk is 95% full. What is the last action taken?",
            phrase("Notify owner", actions),
            image,
        ),
        case(
            "follow-boundary",
            "flowchart",
            "The host is up and its disk is exactly 90% full. What is the first action taken?",
            phrase("Restart app", actions),
            image,
        ),
    ]


def _architecture(assets: Assets) -> list[Json]:
    nodes = {
        "Browser": (70, 220),
        "Gateway": (230, 220),
        "Catalog": (400, 100),
        "Orders": (400, 220),
        "Accounts": (400, 340),
        "Redis": (570, 100),
        "Postgres": (570, 220),
        "LDAP": (570, 340),
    }
    links = [
        ("Browser", "Gateway", ""),
        ("Gateway", "Catalog", "8081"),
        ("Gateway", "Orders", ""),
        ("Gateway", "Accounts", "8443"),
        ("Catalog", "Redis", ""),
        ("Catalog", "Postgres", ""),
        ("Orders", "Postgres", ""),
        ("Accounts", "LDAP", ""),
        ("Accounts", "Postgres", ""),
    ]
    image = assets.png("architecture", graph("Shop services", nodes, links).image())
    later = assets.png(
        "architecture-later", graph("Shop services, proposed", nodes, [*links, ("Orders", "Redis", "")]).image()
    )
    return [
        case(
            "caller", "architecture", "Which service has an arrow to LDAP?", phrase("Accounts", list(nodes)[:-1]), image
        ),
        case("link-label", "architecture", "Which port is on the arrow from Gateway to Catalog?", number(8081), image),
        case("fan-in", "architecture", "How many arrows point at Postgres?", count(3), image),
        case(
            "new-link",
            "two-images",
            "The second diagram has one more arrow. At which box does it start?",
            phrase("Orders", [name for name in nodes if name != "Redis"]),
            image,
            later,
        ),
    ]


def _network(assets: Assets) -> list[Json]:
    nodes = {
        "Lisbon": (70, 230),
        "Paris": (240, 100),
        "Madrid": (240, 350),
        "Zurich": (400, 230),
        "Berlin": (560, 100),
        "Vienna": (560, 350),
    }
    links = [
        ("Lisbon", "Paris", "24"),
        ("Lisbon", "Madrid", "7"),
        ("Madrid", "Paris", "12"),
        ("Paris", "Zurich", "9"),
        ("Madrid", "Zurich", "26"),
        ("Paris", "Berlin", "21"),
        ("Zurich", "Berlin", "14"),
        ("Zurich", "Vienna", "8"),
    ]
    image = assets.png("network", graph("Backbone latency (ms)", nodes, links, directed=False).image())
    return [
        case(
            "link-weight",
            "network",
            "What is the latency of the direct link between Zurich and Berlin?",
            number(14),
            image,
        ),
        case(
            "single-link",
            "network",
            "Which site has only one link?",
            phrase("Vienna", [name for name in nodes if name != "Zurich"]),
            image,
        ),
        case("link-count", "network", "How many links are there in all?", count(8), image),
        {
            **case(
                "shortest-path", "network", "What is the lowest total latency from Lisbon to Vienna?", number(36), image
            ),
            "max_tokens": 512,
        },
    ]


def _sequence(assets: Assets) -> list[Json]:
    canvas, lanes = titled("Checkout", 640, 420), {"Client": 80, "Shop": 240, "Stock": 400, "Bank": 560}
    for name, x in lanes.items():
        for y in range(84, 400, 10):
            canvas.line([(x, y), (x, y + 5)], GREY)
        canvas.box((x - 46, 50, x + 46, 84), "#e6e0f8", "#7a68b8", 4)
        canvas.text(x, 67, name, 15, anchor="mm")
    messages = [
        ("Client", "Shop", "submit"),
        ("Shop", "Stock", "reserve"),
        ("Stock", "Shop", "held"),
        ("Shop", "Bank", "charge"),
        ("Bank", "Shop", "declined"),
        ("Shop", "Stock", "release"),
        ("Shop", "Client", "retry later"),
    ]
    for index, (source, target, label) in enumerate(messages):
        y = 122 + 42 * index
        canvas.arrow([(lanes[source], y), (lanes[target], y)])
        canvas.text(min(lanes[source], lanes[target]) + 80, y - 12, label, anchor="mm")
    image = assets.png("sequence", canvas.image())
    return [
        case(
            "first-message",
            "sequence",
            "What is the label of the first message?",
            phrase("submit", [m[2] for m in messages]),
            image,
        ),
        case(
            "receiver",
            "sequence",
            "Which participant receives the message 'charge'?",
            phrase("Bank", ["Client", "Stock"]),
            image,
        ),
        case("messages-sent", "sequence", "How many messages does Shop send?", count(4), image),
    ]


def _schedule(assets: Assets) -> list[Json]:
    canvas = titled("Migration plan, by week", 640, 340)
    tasks = {
        "Audit": (1, 2),
        "Procure": (2, 6),
        "Cabling": (4, 5),
        "Install": (6, 8),
        "Testing": (6, 9),
        "Cutover": (10, 10),
    }
    for week in range(1, 11):
        canvas.box((60 + 50 * week, 76, 110 + 50 * week, 316), None, RULE)
        canvas.text(85 + 50 * week, 62, str(week), 13, GREY, anchor="mm")
    for index, (task, (first, last)) in enumerate(tasks.items()):
        canvas.text(24, 96 + 40 * index, task, 15)
        canvas.box((62 + 50 * first, 85 + 40 * index, 108 + 50 * last, 107 + 40 * index), BLUE, radius=4)
    image = assets.png("schedule", canvas.image())
    return [
        case("last-task", "schedule", "Which task starts last?", phrase("Cutover", tasks), image),
        case("longest-task", "schedule", "Which task takes the longest?", phrase("Procure", tasks), image),
        case("task-end", "schedule", "Which is the last week of Install?", number(8), image),
        case("busiest-week", "schedule", "In which week do three tasks run at once?", number(6), image),
    ]


def build(assets: Assets) -> Json:
    cases = [
        each for part in (_charts, _flowchart, _architecture, _network, _sequence, _schedule) for each in part(assets)
    ]
    return suite(
        "Charts, flowcharts, architectures, networks and schedules",
        "vision",
        cases,
        version="2",
        defaults={"max_tokens": 256},
    )
