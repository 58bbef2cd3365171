"""Made-up tables with planted errors, and the score of the suggested rules on a table whose errors are known."""

import csv
import random
import string
from dataclasses import dataclass
from datetime import date, datetime, timedelta

import workbench as wb

SYLLABLES = (
    "ba ber cal den dor el fen gar hal in jor kel lin mar nor os pel quin ros sel tor ul ven wil yor zan".split()
)


def word(chance, parts=3):
    return "".join(chance.choices(SYLLABLES, k=parts)).title()


def skewed(chance, values):
    return chance.choices(values, [1 / (n + 1) for n in range(len(values))])[0]


def typo(chance, text):
    at, letter = chance.randrange(len(text)), chance.choice(string.ascii_lowercase)
    return chance.choice(
        [text[:at] + letter + text[at + 1 :], text[:at] + text[at + 1 :], text[:at] + letter + text[at:]]
    )


# Each fault gives the wrong cell, from the right one and from the same column of another row.
FAULTS = {
    "blank": lambda chance, cell, other: "",
    "placeholder": lambda chance, cell, other: chance.choice(["N/A", "-", "null", "?", "unknown"]),
    "typo": lambda chance, cell, other: typo(chance, cell),
    "case": lambda chance, cell, other: cell.lower() if cell != cell.lower() else cell.upper(),
    "space": lambda chance, cell, other: chance.choice([f" {cell}", f"{cell} "]),
    "other": lambda chance, cell, other: other,
    "sign": lambda chance, cell, other: f"-{cell}",
    "scale": lambda chance, cell, other: f"{float(cell) * chance.choice([100, 1000]):.0f}",
    "off": lambda chance, cell, other: f"{float(cell) + chance.choice([1, 10, 25]):.2f}",
    "year": lambda chance, cell, other: chance.choice(["1900", "2099"]) + cell[4:].replace("02-29", "02-28"),
    "early": lambda chance, cell, other: str(int(cell[:4]) - 1) + cell[4:].replace("02-29", "02-28"),
    "no at": lambda chance, cell, other: cell.replace("@", chance.choice(["", " at ", "@@"])),
}


def invoices(chance, rows):
    towns = [(f"{chance.randrange(100, 99999):05}", word(chance), chance.choice("NESW")) for _ in range(rows // 25)]
    for n in range(rows):
        postcode, town, region = chance.choice(towns)
        day, net = date(2022, 1, 1) + timedelta(chance.randrange(900)), round(chance.lognormvariate(5, 0.8), 2)
        tax, status = round(net * chance.choice([0.07, 0.19]), 2), skewed(chance, ["paid", "open", "overdue", "void"])
        yield {
            "invoice_no": (f"INV-{n + 1:06}", "typo blank case"),
            "issued": (day, "year blank typo"),
            "status": (status, "typo case placeholder space"),
            "paid_on": (day + timedelta(chance.randrange(60)) if status == "paid" else "", "early blank"),
            "postcode": (postcode, "typo blank"),
            "town": (town, "typo other case"),
            "region": (region, "other blank"),
            "net": (f"{net:.2f}", "placeholder sign"),
            "tax": (f"{tax:.2f}", ""),
            "gross": (f"{net + tax:.2f}", "off scale"),
            "remark": (" ".join(word(chance, 2) for _ in range(chance.randint(1, 6))) * (chance.random() < 0.3), ""),
        }


def staff(chance, rows):
    firsts, lasts = ([word(chance, parts) for _ in range(size)] for parts, size in ((2, 150), (3, 900)))
    teams = [(f"D{n:02}", f"{word(chance, 2)} {word(chance, 2)}") for n in range(12)]
    for n in range(rows):
        first, last, (code, team) = skewed(chance, firsts), skewed(chance, lasts), skewed(chance, teams)
        born = date(1960, 1, 1) + timedelta(chance.randrange(14_000))
        yield {
            "id": (n + 1, "other"),
            "first_name": (first, "blank space case"),
            "last_name": (last, "placeholder"),
            "email": (f"{first}.{last}{n}@example.org".lower(), "no at,blank"),
            "phone": (f"({chance.randint(200, 999)}) 555-{chance.randrange(10_000):04}", "typo placeholder"),
            "born": (born, "year"),
            "hired": (born + timedelta(chance.randint(6_600, 9_000)), "blank"),
            "team_code": (code, "case"),
            "team": (team, "other typo"),
            "salary": (round(chance.lognormvariate(10.9, 0.35)), "scale sign placeholder"),
            "children": (min(int(chance.expovariate(0.9)), 7), ""),
            "country": (skewed(chance, ["US", "DE", "GB", "FR", "IN", "BR", "NA", "JP"]), "case typo"),
        }


def readings(chance, rows):
    sensors = [(f"{chance.getrandbits(32):08X}", word(chance), chance.gauss(12, 5)) for _ in range(20)]
    for n in range(rows):
        serial, site, usual = sensors[n % 20]
        yield {
            "serial": (serial, "typo"),
            "site": (site, "other space"),
            "taken_at": (datetime(2024, 3, 1) + timedelta(hours=n // 20), "year"),
            "celsius": (f"{chance.gauss(usual, 5):.1f}", "scale placeholder"),
            "humidity": (chance.randint(20, 100), "scale sign blank"),
            "rain": (f"{chance.paretovariate(1.5) - 1:.1f}" if chance.random() < 0.2 else "0.0", "blank"),
            "charging": (chance.choice(["yes", "no"]), "typo"),
            "alarm": (skewed(chance, ["None"] * 3 + ["Low battery", "Tilted"]), "typo"),
        }


def sales(chance, rows):
    brands = [word(chance, 2) for _ in range(15)]
    goods = [
        (f"{chance.choice('KLMN')}{n:04}", chance.choice(brands), chance.randint(99, 9_999) / 100) for n in range(150)
    ]
    for n in range(rows):
        (code, brand, price), units = skewed(chance, goods), skewed(chance, range(1, 13))
        yield {
            "order_id": (5_000 + n * 2 // 5, ""),
            "day": (f"{date(2023, 1, 1) + timedelta(n * 2 // 5 * 300 // rows):%d/%m/%Y}", "blank"),
            "product_code": (code, "typo case"),
            "brand": (brand, "other typo placeholder"),
            "units": (units, "sign"),
            "price": (f"{price:.2f}", "blank"),
            "amount": (f"{units * price:.2f}", "off"),
            "channel": (chance.choices(["Shop", "Online", "Telephone", "Partner"], [60, 33, 5, 2])[0], "typo case"),
            "street": (f"{chance.randint(1, 300)} {word(chance, 2)} {chance.choice(['Road', 'Park Lane', 'St.'])}", ""),
        }


TABLES = {table.__name__: table for table in (invoices, staff, readings, sales)}


def write(name, seed, folder):
    """Gives a folder with clean.csv and dirty.csv. The seed also picks the size, and how often each column is wrong."""
    chance = random.Random(f"{name} {seed}")
    made = list(TABLES[name](chance, chance.choice([400, 1_500, 5_000])))
    clean = [[str(cell) for cell, _ in row.values()] for row in made]
    dirty = [list(row) for row in clean]
    for column, (_, faults) in enumerate(made[0].values()):
        kinds, rate = faults.split("," if "," in faults else None), chance.choice([0.005, 0.02, 0.05])
        for row in dirty:
            if kinds and row[column] and chance.random() < rate:
                row[column] = FAULTS[chance.choice(kinds)](chance, row[column], chance.choice(clean)[column])
    (folder := folder / f"{name} {seed}").mkdir()
    for file, rows in (("clean.csv", clean), ("dirty.csv", dirty)):
        with (folder / file).open("w", newline="", encoding="utf-8") as out:
            csv.writer(out).writerows([list(made[0]), *rows])
    return folder


@dataclass
class Score:
    precision: float
    recall: float
    f1: float
    false_alarms: float
    """The share of the clean table's cells that the rules suggested for it flag."""


def flagged(table):
    outcomes = wb.check(table, wb.suggest(table)).outcomes
    return {
        (row, table.names.index(name)) for outcome in outcomes for name in outcome.marked for row in outcome.failing
    }


def wrong_cells(dirty, clean):
    pairs = enumerate(zip(dirty.as_typed().columns, clean.as_typed().columns, strict=True))
    return {
        (row, n)
        for n, (a, b) in pairs
        for row, cells in enumerate(zip(a.to_pylist(), b.to_pylist(), strict=True))
        if len(set(cells)) > 1
    }


def score(folder):
    dirty, clean = (wb.read(folder / name) for name in ("dirty.csv", "clean.csv"))
    wrong, found = wrong_cells(dirty, clean), flagged(dirty)
    right = len(wrong & found)
    false_alarms = len(flagged(clean)) / (clean.rows * len(clean.columns))
    return Score(right / max(len(found), 1), right / len(wrong), 2 * right / (len(found) + len(wrong)), false_alarms)
