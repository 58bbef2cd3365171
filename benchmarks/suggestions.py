"""How well the suggested rules find a table's wrong cells, and how many right ones they flag.

python benchmarks/suggestions.py FOLDER...     # each holds dirty.csv and its corrected version, clean.csv
python benchmarks/suggestions.py --made 5      # tables with planted errors, from tests/planted.py, for 5 seeds
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import mean

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import planted


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--made", type=int, default=0, metavar="SEEDS")
    parser.add_argument("--first-seed", type=int, default=0)
    args = parser.parse_args()
    print(f"{'table':<22}{'precision':>10}{'recall':>8}{'F1':>7}{'of clean cells':>16}")
    with tempfile.TemporaryDirectory() as scratch:
        seeds = range(args.first_seed, args.first_seed + args.made)
        made = [planted.write(name, seed, Path(scratch)) for name in planted.TABLES for seed in seeds]
        scores = []
        for folder in (*args.folders, *made):
            scores.append(s := planted.score(folder))
            print(f"{folder.name:<22}{s.precision:>10.2f}{s.recall:>8.2f}{s.f1:>7.2f}{s.false_alarms:>16.2%}")
    print(
        f"mean F1 {mean(s.f1 for s in scores):.3f}; most flagged when clean {max(s.false_alarms for s in scores):.2%}"
    )


if __name__ == "__main__":
    main()
