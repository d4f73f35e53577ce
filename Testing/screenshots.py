"""Make the extension's icon and the pictures of docs/tutorial.md, from the phantom: python Testing/screenshots.py"""

import tempfile
from pathlib import Path

from slicer_host.launch import CHECKOUT, TESTING, RunningSlicer, display

if __name__ == "__main__":
    with display() as screen, tempfile.TemporaryDirectory() as folder:
        running = RunningSlicer(Path(folder), screen, window=True)
        try:
            running.call(TESTING / "modules" / "tutorial.py", "follow", resources=CHECKOUT / "Resources")
        finally:
            running.close()
