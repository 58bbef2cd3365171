"""Times the features through the library, the command line, HTTP and the app, on tables that it makes in many shapes.

python benchmarks/wide.py [SHAPE or FILE]... [--only WORD]...
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from features import commands, library, pages, routes
from features.bench import Bench, timed
from features.tickets import SHAPES, made, made_around

INTERFACES = {"library": library, "command": commands, "HTTP": routes, "app": pages}


def measured(shape, only):
    with tempfile.TemporaryDirectory() as folder:
        files = made(Path(folder), *SHAPES[shape]) if shape in SHAPES else made_around(Path(folder), Path(shape))
        bench = Bench(*files)
        for interface, module in INTERFACES.items():
            for feature, work in module.features(bench):
                if any(word in f"{interface}: {feature}" for word in only):
                    yield f"{interface}: {feature}", timed(work)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shapes", nargs="*", default=list(SHAPES), help=f"{', '.join(SHAPES)}, or a file of your own")
    parser.add_argument("--only", action="append", metavar="WORD", help="the features that have it in their names")
    args, seconds = parser.parse_args(), {}
    for shape in args.shapes:
        for name, taken in measured(shape, args.only or [""]):
            seconds.setdefault(name, []).append(f"{taken:.2f}" if taken < 10 else f"{taken:.0f}")
            print(shape, name, seconds[name][-1], file=sys.stderr)
    head = ["Seconds", *(Path(shape).stem for shape in args.shapes)]
    for line in (head, ["---"] * len(head), *([name, *figures] for name, figures in seconds.items())):
        print(f"| {' | '.join(line)} |")


if __name__ == "__main__":
    main()
