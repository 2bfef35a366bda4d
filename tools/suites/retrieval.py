"""A small help-desk corpus. Queries share the article's words, then only its meaning, then only its consequence."""

from tools.answers import Json, suite
from tools.assets import Assets

# Identifier, article, query.
KEYWORD = [
    (
        "password",
        "To reset a forgotten password, open the account portal and request a reset link by email.",
        "reset a forgotten password",
    ),
    (
        "vpn",
        "Install the VPN client and import the company profile to reach internal systems from outside.",
        "install the VPN client",
    ),
    (
        "printer",
        "Clear a printer paper jam by opening the rear tray and pulling the sheet out slowly.",
        "printer paper jam",
    ),
    (
        "guest-wifi",
        "The guest wireless network needs a voucher from reception, valid for one day.",
        "guest wireless voucher",
    ),
    (
        "expenses",
        "Submit expense claims with their receipts by the fifth working day of the next month.",
        "deadline for expense claims",
    ),
    ("rooms", "Book a meeting room by adding it to the calendar invitation as a resource.", "book a meeting room"),
    ("ssh-key", "Generate an SSH key pair and upload the public half to the access portal.", "upload my SSH key"),
    (
        "parking",
        "Parking permits are issued each quarter, and must be shown behind the windscreen.",
        "get a parking permit",
    ),
    (
        "signature",
        "Change your email signature under Preferences; the logo is added automatically.",
        "change email signature",
    ),
    (
        "monitor",
        "Connect a second monitor through the dock's DisplayPort socket, then choose Extend.",
        "connect a second monitor",
    ),
    (
        "fire",
        "When the fire alarm sounds, leave by the stairs and gather in the north yard.",
        "fire alarm assembly point",
    ),
    ("licence", "Software licence requests need a cost centre and a manager's approval.", "request a software licence"),
]
PARAPHRASE = [
    (
        "leave",
        "Annual leave is requested in the staff system at least two weeks ahead.",
        "how do I book time off for a holiday",
    ),
    (
        "phishing",
        "Forward suspected phishing to the security desk without opening its links.",
        "a strange message wants my bank details",
    ),
    (
        "restore",
        "Deleted documents stay in the recycle area for thirty days and can be restored from there.",
        "I erased a spreadsheet by mistake",
    ),
    (
        "stolen",
        "Report a lost or stolen laptop at once so that it can be wiped remotely.",
        "left my computer on the train",
    ),
    (
        "quota",
        "Mailboxes stop accepting messages at 50 GB; archive old items to make room.",
        "people say their emails to me bounce because I am full",
    ),
    (
        "ergonomics",
        "A workstation assessment covers chair height, screen position and wrist support.",
        "my back hurts from sitting all day",
    ),
    ("payday", "Salaries are transferred on the last Friday of each month.", "when do we get our money"),
    (
        "badge",
        "A faulty access card is replaced by facilities on the ground floor.",
        "the door reader will not let me in",
    ),
    (
        "sickness",
        "Tell your manager before ten if illness keeps you from work; a doctor's note is needed after a week.",
        "woke up with a fever, who do I call",
    ),
    (
        "large-files",
        "Attachments over 25 MB should be shared as a download link instead.",
        "how to send a huge video to a client",
    ),
    ("parental", "New parents may take up to twenty weeks away on full pay.", "we are expecting a baby"),
    (
        "autoreply",
        "An automatic reply tells senders that you are away and whom to contact meanwhile.",
        "set up out of office",
    ),
]
INDIRECT = [
    (
        "clock",
        "One-time codes depend on the device's clock; enable automatic time if it has drifted.",
        "the six digits from my authenticator are always rejected",
    ),
    (
        "dns-ttl",
        "Resolvers keep a record until its time to live runs out, so changes spread gradually.",
        "we moved the website but some visitors still land on the old server",
    ),
    (
        "inodes",
        "A file system can run out of inodes when it holds millions of tiny files.",
        "no space left on device although half the gigabytes are free",
    ),
    (
        "oom",
        "The kernel ends the largest process when memory is exhausted.",
        "my container vanishes with exit code 137",
    ),
    (
        "line-endings",
        "Files saved on Windows end lines with a carriage return, which Unix shells take as part of the command.",
        "bad interpreter ^M",
    ),
    (
        "index",
        "Without an index, the database reads every row of a table to answer a filter.",
        "looking up one customer gets slower as we grow",
    ),
    (
        "encoding",
        "Text written as UTF-8 and read as Latin-1 shows two odd symbols for each accented letter.",
        "the report prints cafÃ©",
    ),
    (
        "thermal",
        "Processors lower their frequency when blocked vents let them overheat.",
        "everything crawls when I work with the machine on a blanket",
    ),
    (
        "duplicates",
        "An idempotency key lets a server recognise a repeated request and act on it once.",
        "shoppers are charged twice after a timeout",
    ),
    (
        "floats",
        "Binary floating point cannot hold most decimal fractions exactly; store money as integers.",
        "the sum shows 0.30000000000000004",
    ),
    (
        "echo",
        "Use a headset in calls, so that the microphone does not pick up the loudspeaker.",
        "colleagues hear themselves a moment later",
    ),
    (
        "daylight",
        "Schedule jobs in UTC, since local time skips an hour in spring and repeats one in autumn.",
        "the 01:30 task ran twice one Sunday in October",
    ),
]
DISTRACTORS = [
    "Passwords must have at least fourteen characters.",
    "Colour printing is charged to your department.",
    "The office is closed on public holidays.",
    "The marketing team approves all changes to the website's design.",
    "Customer records are kept for six years after the last order.",
    "Train tickets should be booked through the travel desk.",
    "Laptops are replaced every four years.",
    "Spreadsheet templates are on the finance page.",
    "Container images are scanned for known flaws every night.",
    "Video calls may be recorded only with everyone's consent.",
    "The server room door must stay shut.",
    "Bank details for new suppliers are checked by two people.",
    "Idle sessions reach their timeout after fifteen minutes.",
    "The monthly report goes to the board as a PDF.",
    "Sunday work needs a director's approval.",
    "Old storage devices are shredded on site.",
    "An interpreter can be booked for meetings with overseas clients.",
    "The canteen serves hot food from noon until two.",
    "Bicycles go in the racks behind the loading bay.",
    "Emails to all staff are moderated.",
    "Source code is reviewed before it is merged.",
    "Desk space is shared; clear yours each evening.",
    "Training courses are listed in the learning portal.",
    "Personal phones may not join the production network.",
]


def build(_: Assets) -> Json:
    levels = {"keyword": KEYWORD, "paraphrase": PARAPHRASE, "indirect": INDIRECT}
    corpus = [{"id": name, "text": text} for level in levels.values() for name, text, _ in level]
    corpus += [{"id": f"notice-{index:02}", "text": text} for index, text in enumerate(DISTRACTORS, 1)]
    cases = [
        {"id": name, "category": category, "query": query, "relevant": [name]}
        | ({"priority": "P0"} if name in ("password", "vpn") else {})
        for category, level in levels.items()
        for name, _, query in level
    ]
    return suite(
        "Finding help-desk articles by keyword, paraphrase and symptom",
        "embeddings",
        cases,
        k=3,
        corpus=sorted(corpus, key=lambda document: document["id"]),
    )
