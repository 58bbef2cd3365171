"""Times Match and Group on made-up customers, and counts how well it finds the duplicates planted among them.

python benchmarks/matching.py [--rows 200000] [--seed 1]
"""

import argparse
import random
import tempfile
import time
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq

import workbench as wb

FIELDS = ["name", "email", "street", "phone"]


def customers(rows, seed):
    """A sixth are copies, each with up to three faults. Names and streets repeat, and some people share a home."""
    draw = random.Random(seed)

    def words(count):
        syllables = [a + b for a in "bdfghjklmnprstvw" for b in ("a", "e", "i", "o", "u", "an", "er", "el")]
        return ["".join(draw.choices(syllables, k=draw.randint(2, 3))).title() for _ in range(count)]

    def common(values):
        return values[int(len(values) * draw.random() ** 3)]

    def spoilt(text):
        at, letter = draw.randrange(len(text)), draw.choice("0123456789" if text[0] in "0+" else "aeioulnrst")
        slips = text[:at] + letter + text[at + 1 :], text[:at] + text[at + 1 :], text[:at] + letter + text[at:]
        return draw.choice([*slips, *slips, text.upper(), text.replace(" ", ""), None])

    firsts, lasts, streets, made = words(400), words(5_000), words(2_000), []
    while len(made) < rows:
        first, last, street = common(firsts), common(lasts), f"{draw.randint(1, 200)} {common(streets)} Road"
        if made and draw.random() < 0.05 and made[-1]["name"] and made[-1]["street"]:
            last, street = made[-1]["name"].split()[-1], made[-1]["street"]
        email = f"{first}.{last}{draw.randint(1, 99)}@{draw.choice(['mail', 'post', 'inbox'])}.example".lower()
        phone = f"0{draw.randint(100, 199)} {draw.randint(100, 999)} {draw.randint(1000, 9999)}"
        made.append(
            person := {"person": len(made), "name": f"{first} {last}", "email": email, "street": street, "phone": phone}
        )
        for _ in range(draw.choices((0, 1, 2, 3), (85, 11, 3, 1))[0]):
            made.append(person | {field: spoilt(person[field]) for field in draw.sample(FIELDS, draw.randint(0, 3))})
    draw.shuffle(made := made[:rows])
    return pa.Table.from_pylist(made)


def pairs(keys):
    return sum(size * (size - 1) // 2 for size in Counter(keys).values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=200_000)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(customers(args.rows, args.seed), f"{folder}/in.parquet")
        steps = [
            {"kind": "source", "path": "in.parquet"},
            {"kind": "match", "fuzzy": FIELDS},
            {"kind": "write", "path": "out.parquet"},
        ]
        start = time.perf_counter()
        wb.run({"folder": folder, "steps": steps}, workspace=folder)
        seconds, found = time.perf_counter() - start, pq.read_table(f"{folder}/out.parquet").to_pydict()
    right = pairs(zip(found["person"], found["group_id"], strict=True))
    precision, recall = right / pairs(found["group_id"]), right / pairs(found["person"])
    print(f"{seconds:.1f} s. Of pairs: precision {precision:.3f}, recall {recall:.3f}")


if __name__ == "__main__":
    main()
