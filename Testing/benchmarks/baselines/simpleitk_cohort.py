"""simpleitk_segment.py on a pool of processes, one a core.

python simpleitk_cohort.py SCANS OUT
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from simpleitk_segment import segment

if __name__ == "__main__":
    scans = sorted(Path(sys.argv[1]).glob("*.nrrd"))
    folders = [Path(sys.argv[2], scan.stem) for scan in scans]
    for folder in folders:
        folder.mkdir()
    with ProcessPoolExecutor() as pool:
        list(pool.map(segment, scans, folders))
