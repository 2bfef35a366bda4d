"""Reading text: signs, labels, receipts, terminals, tables and worn scans."""

from tools.answers import Json, case, number, phrase, suite, transcript
from tools.assets import Assets
from tools.drawing import Canvas, scanned
from tools.paper import letterhead, rating_plate, receipt, ruled_table
from tools.screens import terminal

SIGNS = [
    ("FIRE EXIT", "#13803f"),
    ("SERVER ROOM", "#1b4f9c"),
    ("NO PARKING", "#c4231b"),
    ("Loading Bay 7", "#33373d"),
    ("Keep door closed", "#1b4f9c"),
]
# Text, font, size and wear. The later ones cannot be guessed from their language.
PASSAGES = [
    ("The lift will be out of service on Thursday morning. Please use the east stairs.", "sans", 24, 0.5),
    ("All visitors must sign in at reception and wear a badge while they are on the premises.", "serif", 22, 1.0),
    (
        "Replace the air filter every 90 days, or sooner if the amber lamp stays lit for more than 15 minutes after "
        "start-up.",
        "typed",
        17,
        1.5,
    ),
    (
        "Die Tür zum Kühlraum muss während der Prüfung geschlossen bleiben. Größere Mängel sind sofort zu melden.",
        "serif",
        19,
        1.0,
    ),
    (
        "The tenant shall return both keys, the parking permit and the meter card no later than noon on the final "
        "day, failing which a charge of 45.00 applies for each item.",
        "italic",
        16,
        1.8,
    ),
    (
        "Lot 7731-KD held 418 units; 36 went to bay R9, 207 to bay T14 and 175 to bay W2. Seals 90562, 90587 and "
        "91044 were intact at 06:52.",
        "sans",
        13,
        2.0,
    ),
    ("velm torqua brindle osk pradimer yunth calvo drespin wuxley narf quillom zebrith", "serif", 15, 2.0),
]


def _signs(assets: Assets) -> list[Json]:
    cases = []
    for index, (words, colour) in enumerate(SIGNS, 1):
        wall = Canvas(520, 260, "#cfc9be")
        wall.box((36, 54, 492, 214), "#a39e94", radius=12)
        wall.box((32, 48, 488, 208), colour, radius=12)
        wall.box((42, 58, 478, 198), None, "white", 8, 3)
        wall.text(260, 128, words, 46, "white", "bold", "mm")
        image = assets.jpeg(f"sign-{index}", scanned(wall, assets.random, 1.2))
        cases.append(case(f"sign-{index}", "sign", "What does the sign say?", phrase(words), image, p0=index < 3))
    return cases


def _labels(assets: Assets) -> list[Json]:
    rng, cases = assets.random, []
    for index, wear in enumerate((0.6, 1.6, 3.0), 1):
        serial, part = ("".join(rng.choices("ACEFHKMNPRTWXY2345679", k=length)) for length in (4 + 3 * index, 7))
        mac = "02:" + rng.randbytes(5).hex(":").upper()
        plate = rating_plate(
            rng, "Norvane Systems", [("PART NO", part), ("SERIAL NO", serial), ("MAC", mac), ("INPUT", "100-240V 2.5A")]
        )
        image = assets.jpeg(f"plate-{index}", scanned(plate, rng, wear))
        cases.append(case(f"serial-{index}", "label", "What is the serial number?", phrase(serial, [part]), image))
        if index > 1:
            cases.append(case(f"mac-{index}", "label", "What is the MAC address?", phrase(mac), image))
    return cases


def _receipts(assets: Assets) -> list[Json]:
    rng, cases = assets.random, []
    goods = ["Cable ties", "AA batteries", "Masking tape", "Wood glue", "Fuse 13A", "Wall plugs", "Sandpaper", "Hinge"]
    for index, (length, wear) in enumerate(((3, 0.7), (8, 2.0)), 1):
        items = [(name, rng.randint(120, 1150) / 100) for name in goods[:length]]
        image = assets.jpeg(f"receipt-{index}", scanned(receipt(rng, "Quayside Hardware", items), rng, wear))
        total, (name, price) = round(sum(price for _, price in items), 2), items[length // 2 + 1]
        cases.append(case(f"receipt-total-{index}", "receipt", "What is the total?", number(total), image))
        cases.append(case(f"receipt-item-{index}", "receipt", f"What is the price of '{name}'?", number(price), image))
    return cases


def _terminals(assets: Assets) -> list[Json]:
    routes = assets.png(
        "addresses",
        terminal(
            "ops@web-02",
            "$ ip -brief address\nlo      UNKNOWN  127.0.0.1/8\neth0    UP       192.0.2.147/24\n"
            "eth1    UP       198.51.100.63/25\nwg0     DOWN     203.0.113.9/32",
            16,
        ),
    )
    hashes = [assets.random.randbytes(5).hex() for _ in range(6)]
    subjects = [
        "Raise the pool size",
        "Fix the retry delay",
        "Drop the old index",
        "Add a health route",
        "Pin the base image",
        "Rotate the logs",
    ]
    log = "\n".join(f"{commit} {subject}" for commit, subject in zip(hashes, subjects, strict=True))
    history = assets.png("history", terminal("ops@build", f"$ git log --oneline\n{log}", 13))
    command = "rsync -aHx --bwlimit=4500 --exclude='*.tmp' /srv/data/ vault:/bk/w17/"
    return [
        case(
            "address",
            "terminal",
            "What is the IPv4 address of eth1?",
            phrase("198.51.100.63", ["192.0.2.147", "203.0.113.9"]),
            routes,
        ),
        case(
            "commit",
            "terminal",
            "What is the hash of the commit that adds a health route?",
            phrase(hashes[3], hashes),
            history,
        ),
        case(
            "command",
            "terminal",
            "Read the command after the $ sign.",
            phrase(command),
            assets.png("command", terminal("ops@files", f"$ {command}\nsending incremental file list", 13)),
        ),
    ]


def _tables(assets: Assets) -> list[Json]:
    rng, cases = assets.random, []
    depots = [
        "Ashford",
        "Brindle",
        "Calder",
        "Dunmore",
        "Elmway",
        "Fenwick",
        "Garth",
        "Holt",
        "Irwell",
        "Jarrow",
        "Kelby",
        "Lydd",
    ]
    months = ["March", "April", "May", "June"]
    for index, (length, size, wear) in enumerate(((4, 15, 0.6), (12, 11, 1.5)), 1):
        rows = [[depot, *(str(rng.randint(1000, 9999)) for _ in months)] for depot in depots[:length]]
        page = letterhead("Tarnwick Freight", "Parcels handled", height=170 + 2 * size * (length + 1))
        ruled_table(page, 100, (44, 216, 296, 376, 456), [["Depot", *months], *rows], size)
        image = assets.jpeg(f"table-{index}", scanned(page, rng, wear))
        for row, column in ((1, 1), (length * 2 // 3, 3)):
            question = f"What is the {months[column - 1]} figure for {rows[row][0]}?"
            cases.append(
                case(f"cell-{index}-{rows[row][0].lower()}", "table", question, number(int(rows[row][column])), image)
            )
    return cases


def _passages(assets: Assets) -> list[Json]:
    cases = []
    for index, (text, face, size, wear) in enumerate(PASSAGES, 1):
        page = Canvas(540, 220)
        page.paragraph(44, 70, 450, text, size, face=face)
        image = assets.jpeg(f"passage-{index}", scanned(page, assets.random, wear))
        cases.append(
            {
                **case(f"passage-{index}", "transcription", "Read all the text in the image.", transcript(text), image),
                "max_tokens": 384,
            }
        )
    return cases


def _awkward(assets: Assets) -> list[Json]:
    cases = []
    for name, angle, ink, code in (
        ("sideways", 90, "#222222", "58206"),
        ("upside-down", 180, "#222222", "73941"),
        ("faded", 0, "#d6d6d6", "26417"),
    ):
        page = Canvas(420, 240)
        page.box((24, 24, 396, 216), None, ink, 8, 2)
        page.text(210, 70, "COLLECTION TICKET", 20, ink, "bold", "mm")
        page.text(210, 135, f"No. {code}", 36, ink, "typed", "mm")
        image = assets.jpeg(name, scanned(page, assets.random, 1.5).rotate(angle, expand=True))
        cases.append(case(name, "awkward", "What is the ticket's number?", number(int(code)), image))
    return cases


def build(assets: Assets) -> Json:
    cases = [
        each for part in (_signs, _labels, _receipts, _terminals, _tables, _passages, _awkward) for each in part(assets)
    ]
    return suite(
        "Reading signs, labels, receipts, terminals, tables and worn scans",
        "vision",
        cases,
        version="2",
        defaults={"max_tokens": 256},
    )
