"""Time and memory of `cohort` on 5 and on 50 small phantoms, each rendered into 20 frames.

python Testing/benchmarks/cohort_scale.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

COUNTS = (5, 50)
MEASURED = """
import resource, sys
from sim2real_endo import CohortOptions, run
result = run(CohortOptions(input=sys.argv[1], out=sys.argv[2], frames=20, size=64))
unit = 1e6 if sys.platform == "darwin" else 1e6 / 1024
print(result["failed"], *(round(resource.getrusage(who).ru_maxrss / unit) for who in (0, resource.RUSAGE_CHILDREN)))
"""
# In a process of its own, since a child's peak memory starts at its parent's size.
PHANTOMS = """
import sys
from sim2real_endo import PhantomOptions, run
for seed in range(int(sys.argv[2])):
    run(PhantomOptions(out=f"{sys.argv[1]}/{seed}", seed=seed, quick=True))
"""


def main():
    print("| Scans | Failed | Seconds | Seconds a scan | Peak MB, command | Peak MB, worker |\n" + "|---" * 6 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run([sys.executable, "-c", PHANTOMS, folder, str(max(COUNTS))], check=True)
        for count in COUNTS:
            listing = folder / f"{count}.csv"
            listing.write_text("".join(f"{seed}/ct.nrrd\n" for seed in range(count)))
            start = time.perf_counter()
            printed = subprocess.check_output([sys.executable, "-c", MEASURED, listing, folder / f"out{count}"])
            seconds, (failed, own, worker) = time.perf_counter() - start, printed.decode().split()
            print(f"| {count} | {failed} | {seconds:.0f} | {seconds / count:.1f} | {own} | {worker} |", flush=True)


if __name__ == "__main__":
    main()
