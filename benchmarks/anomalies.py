"""The anomaly rule's false alarms and misses, on generated series of 100 days.

python benchmarks/anomalies.py [--first-seed N] [--series N] [--sensitivity S]
"""

import argparse
import sys
from pathlib import Path
from statistics import fmean

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from series import SHAPES, measured


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first-seed", type=int, default=1_000)
    parser.add_argument("--series", type=int, default=30)
    parser.add_argument("--sensitivity", default="medium")
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.series)
    found = {shape: measured(shape, seeds, args.sensitivity) for shape in SHAPES}
    found["all"] = tuple(map(fmean, zip(*found.values(), strict=True)))
    print(f"{'':<20}{'false alarms':>14}{'misses':>10}")
    for shape, (false, missed) in found.items():
        print(f"{shape:<20}{false:>14.2%}{missed:>10.1%}")


if __name__ == "__main__":
    main()
