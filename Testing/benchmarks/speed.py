"""Time every feature through the command line, the logic classes and the widgets, beside its baseline.

    python Testing/benchmarks/speed.py --out DIR [--open3d PYTHON]

It makes its own inputs, from a new seed for each DIR, and prints a Markdown table. Given the same DIR, it does only
what is missing. docs/speed.md has the method.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from timing.features import FEATURES
from timing.inputs import SIZES
from timing.session import INTERFACES, Session
from timing.table import table


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    for flag, choices in (("--only", FEATURES), ("--sizes", SIZES), ("--interfaces", INTERFACES)):
        parser.add_argument(flag, nargs="+", choices=list(choices), default=list(choices))
    parser.add_argument("--again", action="store_true", help="Time these parts even if DIR has their times.")
    parser.add_argument("--seed", type=int, help="Repeat the inputs of an earlier table.")
    parser.add_argument("--times", type=float, help="Multiply the numbers of frames, steps and scans.")
    parser.add_argument("--open3d", default=sys.executable, metavar="PYTHON", help="A Python that has Open3D.")
    arguments = parser.parse_args()
    with Session(arguments.out.resolve(), arguments.seed, arguments.times, arguments.open3d) as session:
        for name in (name for name in FEATURES if name in arguments.only):
            for size in arguments.sizes:
                session.time(name, size, arguments.interfaces, arguments.again)
    print(table(session.record))
    return int(session.failed)


if __name__ == "__main__":
    sys.exit(main())
