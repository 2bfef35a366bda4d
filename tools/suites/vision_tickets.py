"""Support tickets whose answer is in the attachment, or only in several attachments together."""

from tools.answers import Answer, Json, case, count, number, phrase, suite
from tools.assets import Assets
from tools.charts import line_chart
from tools.drawing import AMBER, BLUE, GREEN, GREY, RED, Canvas, scanned
from tools.paper import letterhead, rating_plate, ruled_table
from tools.screens import browser, button, console, dialog, field, table, terminal

DISKS = """$ df -h
Filesystem   Size  Used Avail Use% Mounted on
/dev/sda2     40G   17G   23G  43% /
/dev/sdb1    200G  200G     0 100% /var/lib/mysql
/dev/sdc1    900G  612G  288G  68% /srv/media
/dev/sdd1     80G    9G   71G  12% /home"""
TRACEBACK = """$ python export.py --month 2026-04
Traceback (most recent call last):
  File "export.py", line 88, in <module>
    main()
  File "export.py", line 61, in main
    rows = collect(orders)
  File "ledger.py", line 143, in collect
    rate = order["tax_region"]
KeyError: 'tax_region'"""
SERVICES = """$ systemctl list-units --type=service
UNIT             LOAD    ACTIVE  SUB
chrony.service   loaded  active  running
dovecot.service  loaded  active  running
nginx.service    loaded  active  running
postfix.service  loaded  failed  failed
rsyslog.service  loaded  active  running"""
PROCESSES = """$ ps -eo pid,pcpu,pmem,comm
  PID  %CPU  %MEM  COMMAND
  812   1.3   2.0  sshd
 1447  96.2   3.1  ffmpeg
 2093   8.4  71.6  java
 2710  12.9   9.8  postgres
 3358   0.7   1.2  cron"""
LOGINS = """$ tail auth.log
03:11:02 Failed password for root from 203.0.113.40
03:11:05 Failed password for admin from 198.51.100.7
03:11:09 Failed password for root from 203.0.113.40
03:11:14 Accepted publickey for backup from 192.0.2.18
03:11:20 Failed password for deploy from 198.51.100.7
03:11:23 Failed password for root from 203.0.113.40
03:11:31 Accepted password for deploy from 198.51.100.7"""
LISTENERS = """$ ss -ltnp
State   Local Address:Port  Process
LISTEN  0.0.0.0:22          sshd
LISTEN  0.0.0.0:8080        jenkins
LISTEN  0.0.0.0:8088        grafana
LISTEN  127.0.0.1:5433      postgres"""


def _ticket(
    name: str, category: str, report: str, question: str, answer: Answer, *images: str, p0: bool = False
) -> Json:
    return case(
        name, category, f'A ticket says: "{report}" Look at what is attached. {question}', answer, *images, p0=p0
    )


def _error_screens(assets: Assets) -> list[Json]:
    page = browser("https://shop.corp.example/basket", 360)
    page.text(360, 140, "502 Bad Gateway", 38, face="bold", anchor="mm")
    page.line([(120, 184), (600, 184)])
    page.text(360, 212, "Request ID: 7QX4-M92K", 15, GREY, anchor="mm")
    gateway = assets.png("gateway", page.image())
    update = assets.png(
        "update",
        dialog(
            "Update failed",
            "The installer needs 12 GB on drive D: but only 7 GB are free.\nError code: 0x80070070",
            ["Close", "Try again"],
        ),
    )
    locked = assets.png(
        "locked",
        dialog(
            "Account locked",
            "Too many attempts were made at 09:50. You can try again 25 minutes after that time.",
            ["OK"],
            BLUE,
        ),
    )
    page = browser("https://wiki.corp.example", 380)
    page.polygon([(90, 124), (116, 78), (142, 124)], RED)
    page.text(116, 108, "!", 26, "white", "bold", "mm")
    page.text(90, 160, "This connection is not trusted", 24, face="bold")
    page.paragraph(
        90,
        202,
        540,
        "The server's certificate is valid until 30 November 2031, but it was issued for intranet.corp.example, which "
        "is not the name that you asked for.",
        15,
    )
    button(page, 90, 300, "Go back", BLUE, "white")
    certificate = assets.png("certificate", page.image())
    return [
        _ticket(
            "http-status",
            "error-screen",
            "The shop is broken.",
            "Which HTTP status code is shown?",
            number(502),
            gateway,
            p0=True,
        ),
        _ticket(
            "request-id", "error-screen", "Checkout fails.", "What is the request ID?", phrase("7QX4-M92K"), gateway
        ),
        _ticket(
            "error-code", "error-screen", "It will not update.", "What is the error code?", phrase("0x80070070"), update
        ),
        _ticket(
            "space-needed", "diagnosis", "It will not update.", "How many more GB must be freed?", number(5), update
        ),
        _ticket(
            "dialog-title",
            "error-screen",
            "I cannot get in.",
            "What is the title of the message?",
            phrase("Account locked"),
            locked,
            p0=True,
        ),
        _ticket(
            "unlock-time",
            "diagnosis",
            "I cannot get in.",
            "At what time can the user try again, as HH:MM?",
            phrase("10:15"),
            locked,
        ),
        _ticket(
            "certificate-name",
            "diagnosis",
            "The certificate has expired.",
            "For which host name was it issued?",
            phrase("intranet.corp.example"),
            certificate,
        ),
    ]


def _terminals(assets: Assets) -> list[Json]:
    texts = {"disks": DISKS, "traceback": TRACEBACK, "services": SERVICES, "processes": PROCESSES, "logins": LOGINS}
    shot = {name: assets.png(name, terminal("ops@app-01", text, 15)) for name, text in texts.items()}
    programs = ["sshd", "ffmpeg", "java", "postgres", "cron"]
    return [
        _ticket(
            "full-mount",
            "terminal",
            "Writes fail.",
            "Which mount point is full?",
            phrase("/var/lib/mysql", ["/srv/media", "/home"]),
            shot["disks"],
        ),
        _ticket(
            "room-to-move",
            "diagnosis",
            "We must move 200 GB somewhere.",
            "Which mount point has room for it?",
            phrase("/srv/media", ["/home"]),
            shot["disks"],
        ),
        _ticket(
            "exception",
            "terminal",
            "The export crashed.",
            "What type of exception was raised?",
            phrase("KeyError", ["ValueError", "TypeError"]),
            shot["traceback"],
        ),
        _ticket(
            "crash-line",
            "terminal",
            "The export crashed.",
            "What is the line number in the innermost frame?",
            number(143),
            shot["traceback"],
        ),
        _ticket(
            "failed-unit",
            "terminal",
            "Something is down.",
            "Which service has failed?",
            phrase("postfix", ["chrony", "dovecot", "nginx", "rsyslog"]),
            shot["services"],
        ),
        _ticket(
            "memory-hog",
            "terminal",
            "The host is swapping.",
            "Which command uses the most memory?",
            phrase("java", programs),
            shot["processes"],
        ),
        _ticket(
            "cpu-hog",
            "terminal",
            "The fans are loud.",
            "What is the PID of the process that uses the most CPU?",
            number(1447),
            shot["processes"],
        ),
        _ticket(
            "failed-logins", "terminal", "Odd logins overnight.", "How many attempts failed?", count(5), shot["logins"]
        ),
        _ticket(
            "breached-account",
            "diagnosis",
            "Odd logins overnight.",
            "Which account was entered after a failed attempt on it?",
            phrase("deploy", ["root", "admin", "backup"]),
            shot["logins"],
        ),
    ]


def _hardware(assets: Assets) -> list[Json]:
    rack = Canvas(640, 260, "#17191c")
    rack.box((14, 40, 626, 220), "#3b3f45", "#70757d", 6, 2)
    rack.text(34, 60, "NORVANE  DS-800", 14, "#d6d9de", "bold")
    for bay in range(8):
        x, y = 34 + 145 * (bay % 4), 82 + 64 * (bay // 4)
        rack.box((x, y, x + 136, y + 54), "#202327", "#7c828b", 4)
        rack.text(x + 16, y + 27, str(bay + 1), 20, "white", "bold", "mm")
        for slot in range(9):
            rack.line([(x + 36 + 8 * slot, y + 12), (x + 36 + 8 * slot, y + 42)], "#4b5058", 3)
        rack.circle(x + 120, y + 27, 7, {5: "#ff3226", 2: AMBER}.get(bay, GREEN))
    bays = assets.jpeg("bays", scanned(rack, assets.random, 1.5))
    label = rating_plate(
        assets.random,
        "Norvane Systems",
        [("MODEL", "DS-800"), ("SERIAL NO", "KT48-2291-HX"), ("MADE", "2023-08"), ("WARRANTY", "36 months")],
    )
    plate = assets.jpeg("plate", scanned(label, assets.random, 2))
    page = console("Storage", "Drives")
    table(
        page,
        (186, 270, 430, 560),
        [
            ("Bay", "Serial", "Size", "Hours"),
            *(
                (str(bay), f"ZX{serial}", "8 TB", str(21000 + 37 * bay))
                for bay, serial in enumerate((4417, 9023, 3856, 7192, 6640, 2578, 8305, 1964), 1)
            ),
        ],
    )
    drives = assets.png("drives", page.image())
    return [
        _ticket("red-light", "photo", "The array is beeping.", "Which bay has a red light?", number(6), bays),
        _ticket(
            "serial", "photo", "Please order a spare.", "What is the serial number?", phrase("KT48-2291-HX"), plate
        ),
        _ticket(
            "warranty",
            "photo",
            "Is it still covered?",
            "Counting from manufacture, in which year does the warranty end?",
            number(2026),
            plate,
        ),
        _ticket(
            "drive-serial",
            "several-images",
            "One drive shows a red light.",
            "What is that drive's serial?",
            phrase("ZX2578", ["ZX3856", "ZX6640", "ZX8305"]),
            bays,
            drives,
        ),
    ]


def _incidents(assets: Assets) -> list[Json]:
    hours = [f"{hour}:00" for hour in range(10, 17)]
    series = {
        "search": [4, 6, 5, 7, 5, 6, 4],
        "checkout": [9, 8, 10, 9, 72, 80, 76],
        "login": [14, 15, 13, 16, 15, 14, 16],
    }
    errors = assets.png("errors", line_chart("Errors per minute", hours, series, 100, 20).image())
    releases = [
        ("R-311", "checkout", "10:20", "OK"),
        ("R-312", "search", "11:45", "Failed"),
        ("R-313", "checkout", "13:35", "OK"),
        ("R-314", "login", "13:50", "OK"),
        ("R-315", "checkout", "15:10", "OK"),
    ]
    page = console("Overview", "Releases today")
    table(page, (186, 310, 450, 570), [("Release", "Service", "Time", "Result"), *releases])
    deploys = assets.png("releases", page.image())
    page = console("Settings", "Database connection")
    for index, (label, value) in enumerate(
        [("Host", "localhost"), ("Port", "5432"), ("Database", "orders"), ("User", "shop")]
    ):
        field(page, 170 + 275 * (index % 2), 120 + 84 * (index // 2), label, value)
    button(page, 170, 310, "Save", BLUE, "white")
    settings, listeners = (
        assets.png("settings", page.image()),
        assets.png("listeners", terminal("ops@app-01", LISTENERS, 15)),
    )
    clash = assets.png(
        "clash",
        dialog("Cannot start", "The preview server could not listen on port 8088 because it is in use.", ["Close"]),
    )
    before, after = (
        assets.png(
            name,
            terminal(
                name,
                f"$ cat pool.conf\nworkers = 16\ntimeout = 30\nbacklog = {backlog}\nkeepalive = 75\nretries = 3",
                15,
            ),
        )
        for name, backlog in (("staging", 1024), ("production", 124))
    )
    return [
        _ticket(
            "spiking-service",
            "chart",
            "Errors are up.",
            "Which service is affected?",
            phrase("checkout", series),
            errors,
        ),
        _ticket(
            "spike-start",
            "chart",
            "Errors are up.",
            "At what time is the first high reading?",
            phrase("14:00|2 pm|2:00 pm", ["15:00", "16:00"]),
            errors,
        ),
        _ticket(
            "guilty-release",
            "several-images",
            "Errors are up.",
            "Which release most likely caused it?",
            phrase("R-313", [row[0] for row in releases]),
            errors,
            deploys,
        ),
        _ticket(
            "right-port",
            "several-images",
            "The app cannot reach its database.",
            "Which port should the app be set to?",
            number(5433),
            settings,
            listeners,
        ),
        _ticket(
            "port-owner",
            "several-images",
            "The preview will not start.",
            "Which process holds its port?",
            phrase("grafana", ["jenkins", "sshd", "postgres"]),
            clash,
            listeners,
        ),
        _ticket(
            "config-drift",
            "several-images",
            "Only production drops connections.",
            "Which setting differs?",
            phrase("backlog", ["workers", "timeout", "keepalive", "retries"]),
            before,
            after,
        ),
    ]


def _deliveries(assets: Assets) -> list[Json]:
    goods, images = ["Keyboards", "Monitors", "Headsets", "Docks"], []
    for name, title, heading, values in (
        ("order", "ORDER", "Ordered", (12, 8, 20, 6)),
        ("delivery", "DELIVERY NOTE", "Delivered", (12, 8, 17, 6)),
        ("prices", "PRICE LIST", "Unit price", (25, 180, 45, 110)),
    ):
        page = letterhead("Quayside Supplies", title, height=320)
        ruled_table(page, 104, (44, 456), [("Item", heading), *zip(goods, map(str, values), strict=True)], 15)
        images.append(assets.jpeg(name, scanned(page, assets.random)))
    return [
        _ticket(
            "ordered", "scan", "Please confirm our order.", "How many monitors were ordered?", number(8), images[0]
        ),
        _ticket(
            "short-item",
            "several-images",
            "The delivery was short.",
            "Which item is short?",
            phrase("Headsets|Headset", goods),
            *images[:2],
        ),
        _ticket(
            "short-count",
            "several-images",
            "The delivery was short.",
            "How many units are missing?",
            number(3),
            *images[:2],
        ),
        _ticket("refund", "several-images", "Refund what did not arrive.", "How much is owed?", number(135), *images),
    ]


def build(assets: Assets) -> Json:
    cases = [each for part in (_error_screens, _terminals, _hardware, _incidents, _deliveries) for each in part(assets)]
    return suite(
        "Diagnosing support tickets from one to three attachments",
        "vision",
        cases,
        version="2",
        defaults={"max_tokens": 256},
    )
