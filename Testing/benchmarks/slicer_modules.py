"""Time the Slicer modules: loading, the longest time for which each action blocks the window, and the live frame rate.

python Testing/benchmarks/slicer_modules.py [CT ...]

Without a CT it uses the phantom. It runs under the test host, whose views draw nothing meanwhile, or in the Slicer that
SIM2REAL_ENDO_SLICER names, whose drawing then counts too.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from slicer_host.launch import TESTING, RunningSlicer, display

INSIDE = TESTING / "modules" / "timings.py"


def main():
    for scan in [Path(name).resolve() for name in sys.argv[1:]] or [None]:
        with display() as screen, tempfile.TemporaryDirectory() as folder:
            running = RunningSlicer(Path(folder), screen, window=True)
            try:
                actions, rates = running.call(INSIDE, "measure", scan=scan, folder=Path(folder))
            finally:
                running.close()
        print(f"\n{scan.name if scan else 'phantom':<28}{'seconds':>9}{'block, working':>17}{'block, loading':>17}")
        for name, seconds, working_s, loading_s in actions:
            print(f"{name:<28}{seconds:>9.2f}{1000 * working_s:>14.0f} ms{1000 * loading_s:>14.0f} ms")
        for name, rate in rates:
            print(f"{name:<28}{rate:>9.1f} frames/s")


if __name__ == "__main__":
    main()
