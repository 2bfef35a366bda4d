"""Sorting scanned pages into ten kinds: with a title, without one, and worn with a misleading mention of another."""

import random
from collections.abc import Callable

from tools.answers import Json, case, phrase, suite
from tools.assets import Assets
from tools.drawing import GREY, INK, Canvas, scanned
from tools.paper import barcode, letterhead, receipt, ruled_table, signature

COMPANIES = ("Tarnwick Freight", "Norvane Systems", "Quayside Supplies", "Elmway Joinery", "Calder Optics")
GOODS = ("Steel shelving", "Patch cables", "Desk lamps", "Label rolls", "Toner", "Safety gloves", "Floor mats")
COLOURS = ("#23406e", "#1d5c45", "#6b2737", "#333333")
Draw = Callable[[Canvas, random.Random], None]


def _goods(page: Canvas, rng: random.Random, top: int) -> float:
    lines = [(name, rng.randint(2, 12), rng.randint(6, 70)) for name in rng.sample(GOODS, 5)]
    rows = [(name, str(n), f"{price:.2f}", f"{n * price:.2f}") for name, n, price in lines]
    total = ("Total", "", "", f"{sum(n * price for _, n, price in lines):.2f}")
    return ruled_table(page, top, (44, 280, 370, 456), [("Description", "Qty", "Price", "Amount"), *rows, total])


def _invoice(page: Canvas, rng: random.Random) -> None:
    page.paragraph(
        36,
        104,
        420,
        f"Bill to: Brindle Labs, Accounts Payable\nNumber: {rng.randint(40000, 49999)}\nIssued: 3 March 2026\n"
        "Payment due: 2 April 2026",
        13,
    )
    page.paragraph(
        36,
        _goods(page, rng, 190),
        428,
        "The goods above have been supplied. Please pay the total within 30 days by transfer, giving the number "
        "above. Late payments bear interest.",
        13,
    )


def _purchase_order(page: Canvas, rng: random.Random) -> None:
    page.paragraph(
        36,
        104,
        420,
        f"Supplier: Garth Wholesale\nDeliver to: our Goods Inwards, Gate 2\nNumber: {rng.randint(7000, 7999)}\n"
        "Required by: 20 May 2026",
        13,
    )
    y = page.paragraph(
        36,
        _goods(page, rng, 190),
        428,
        "Please supply the goods above at the agreed prices, and confirm the delivery date.\n\nAuthorised buyer:",
        13,
    )
    signature(page, rng, 160, y - 16)


def _statement(page: Canvas, rng: random.Random) -> None:
    page.paragraph(
        36,
        104,
        420,
        f"Current account ending {rng.randint(1000, 9999)}\nPeriod: 1 to 30 April 2026\nOpening balance: 3000.00",
        13,
    )
    balance, rows = 3000.0, [("Transaction", "Out", "In", "Balance")]
    for day, name in enumerate(
        (
            "Card, grocer",
            "Cash machine",
            "Transfer in",
            "Direct debit",
            "Card, fuel",
            "Refund",
            "Standing order",
            "Card, chemist",
        )
    ):
        amount, credit = rng.randint(900, 24000) / 100, name in ("Transfer in", "Refund")
        balance += amount if credit else -amount
        rows.append(
            (
                f"{3 * day + 2:02} Apr  {name}",
                "" if credit else f"{amount:.2f}",
                f"{amount:.2f}" * credit,
                f"{balance:.2f}",
            )
        )
    page.text(36, ruled_table(page, 176, (44, 290, 370, 456), rows), f"Closing balance: {balance:.2f}", 14, face="bold")


def _payslip(page: Canvas, rng: random.Random) -> None:
    basic, overtime = rng.randint(24, 41) * 100, rng.randint(5, 30) * 10
    gross = basic + overtime
    page.paragraph(
        36,
        104,
        420,
        f"Employee no. {rng.randint(100, 999)}\nDepartment: Warehouse\nPeriod: June 2026\nPaid on: 26 June 2026",
        13,
    )
    y = ruled_table(
        page,
        190,
        (44, 456),
        [("Earnings", "Amount"), ("Basic salary", f"{basic:.2f}"), ("Overtime", f"{overtime:.2f}")],
    )
    y = ruled_table(
        page,
        y,
        (44, 456),
        [("Deductions", "Amount"), ("Income tax", f"{gross * 0.18:.2f}"), ("Pension", f"{gross * 0.05:.2f}")],
    )
    page.text(456, y, f"Net pay: {gross * 0.77:.2f}", 16, face="bold", anchor="rm")


def _contract(page: Canvas, rng: random.Random) -> None:
    clauses = (
        "This agreement is made between the company named above (the Provider) and Brindle Labs (the "
        "Customer).\n\n1. Services. The Provider shall maintain the equipment listed in Schedule A.\n\n"
        f"2. Term. This agreement runs for {rng.choice((12, 24, 36))} months, unless either party ends it with 60 "
        "days' notice.\n\n3. Liability. Neither party is liable for indirect loss.\n\n"
        "4. Confidentiality. Each party shall keep the other's information secret."
    )
    y = page.paragraph(36, 108, 428, clauses, 14, face="serif") + 60
    for x, party in ((36, "Provider"), (280, "Customer")):
        signature(page, rng, x + 20, y - 14)
        page.line([(x, y), (x + 180, y)], INK)
        page.text(x, y + 14, f"Signed for the {party}", 12, face="serif")


def _letter(page: Canvas, rng: random.Random) -> None:
    news = rng.choice(
        (
            "our office will move to the harbour district in September",
            "our workshop will close for the first week of August",
        )
    )
    body = (
        "The Facilities Manager\nBrindle Labs\n4 Mill Lane\n\n12 May 2026\n\nDear Sir or Madam,\n\n"
        f"I am writing to tell you that {news}. Our telephone numbers will stay the same, and we expect no delay to "
        "your work.\n\nThank you for your custom over the past year.\n\nYours faithfully,"
    )
    y = page.paragraph(36, 108, 428, body, 14, face="serif")
    signature(page, rng, 44, y + 16)
    page.text(36, y + 52, "Managing Director", 14, face="serif")


def _minutes(page: Canvas, rng: random.Random) -> None:
    body = (
        f"Safety committee, {rng.randint(2, 27)} April 2026, Room 3\n"
        "Present: chair, treasurer, site lead, secretary\nApologies: stores lead\n\n"
        "1. The record of the last session was approved.\n2. The site lead reported two near misses in the yard.\n"
        "3. A motion to repaint the walkways was carried, 3 to 1.\n4. The chair closed the session at 11:40."
    )
    y = page.paragraph(36, 108, 428, body, 13)
    ruled_table(
        page,
        y + 10,
        (44, 360, 456),
        [
            ("Action", "Owner", "Due"),
            ("Book the painters", "Site lead", "8 May"),
            ("Revise the budget", "Treasurer", "15 May"),
        ],
    )


def _application(page: Canvas, rng: random.Random) -> None:
    page.text(36, 102, "To apply for a parking permit, fill in every box in capitals.", 13)
    for index, label in enumerate(("Surname", "Given names", "Address", "Postcode", "Telephone", "Vehicle")):
        page.text(36, 146 + 44 * index, label, 13)
        for cell in range(15):
            page.box((134 + 22 * cell, 132 + 44 * index, 156 + 22 * cell, 160 + 44 * index), None, GREY)
    for index, label in enumerate(rng.sample(("Resident", "Visitor", "Business", "Carer"), 3)):
        page.box((36 + 140 * index, 408, 52 + 140 * index, 424), None, INK)
        page.text(60 + 140 * index, 416, label, 13)
    page.text(36, 480, "Applicant's signature ____________________   Date __________", 13)


def _shipping_label(page: Canvas, rng: random.Random) -> None:
    page.box((36, 96, 464, 540), None, "black", width=3)
    page.paragraph(52, 118, 400, "FROM: Garth Wholesale, Unit 9, Dock Road", 13)
    page.paragraph(52, 176, 400, "TO: BRINDLE LABS\n4 MILL LANE\nASHFORD", 22, face="bold")
    page.text(52, 316, f"NEXT DAY    {rng.randint(2, 19)}.5 KG    PARCEL 1 OF 2", 19, face="bold")
    for y in (144, 286, 346):
        page.line([(36, y), (464, y)], "black", 2)
    barcode(page, rng, 70, 372, 430, 480)
    page.text(250, 508, f"TRACKING {rng.randint(10**11, 10**12 - 1)}", 16, face="mono", anchor="mm")


# How each kind is drawn, and a footnote that names another kind.
KINDS: dict[str, tuple[Draw, str]] = {
    "invoice": (_invoice, "Your purchase order: 7714"),
    "purchase order": (_purchase_order, "Quote this number on your invoice."),
    "bank statement": (_statement, "Keep each card receipt until you have checked it here."),
    "payslip": (_payslip, "Overtime is paid at the rate in your contract."),
    "contract": (_contract, "Each invoice is payable within 30 days."),
    "letter": (_letter, "Your contract is not affected."),
    "meeting minutes": (_minutes, "The painters' invoice will go to the treasurer."),
    "application form": (_application, "Enclose a recent bank statement as proof of address."),
    "shipping label": (_shipping_label, "Invoice enclosed"),
}
LABELS = sorted([*KINDS, "receipt"])
SYNONYMS = {"payslip": "|pay slip|pay stub", "meeting minutes": "|minutes", "application form": "|application"}
LEVELS = (("titled", 0.6), ("untitled", 1.0), ("misleading", 1.7))


def _page(kind: str, level: str, rng: random.Random) -> Canvas:
    if kind == "receipt":
        items = [(name, rng.randint(200, 1500) / 100) for name in rng.sample(GOODS, 5)]
        return receipt(rng, "Sales receipt" if level == "titled" else rng.choice(COMPANIES), items)
    draw, footnote = KINDS[kind]
    company = "Fenwick Savings" if kind == "bank statement" else rng.choice(COMPANIES)
    page = letterhead(company, kind.upper() if level == "titled" and kind != "letter" else "", rng.choice(COLOURS))
    draw(page, rng)
    if level == "misleading":
        page.text(36, 572, footnote, 14, face="bold")
    return page


def build(assets: Assets) -> Json:
    question, cases = f"Which kind of document is this? Choose one of: {', '.join(LABELS)}.", list[Json]()
    for level, wear in LEVELS:
        for kind in assets.random.sample(LABELS, len(LABELS)):
            # Files are numbered, so that no name gives the answer away.
            name = f"page-{len(cases) + 1:02}"
            image = assets.jpeg(name, scanned(_page(kind, level, assets.random), assets.random, wear))
            answer = phrase(kind + SYNONYMS.get(kind, ""), LABELS)
            cases.append(
                case(name, level, question, answer, image, p0=level == "titled" and kind in ("invoice", "receipt"))
            )
    return suite(
        "Sorting scanned business documents into ten kinds", "vision", cases, version="2", defaults={"max_tokens": 256}
    )
