"""Make the extension's icon and the tutorials' pictures, from the phantom: python Testing/screenshots.py"""

import tempfile
from pathlib import Path

from slicer_host.launch import CHECKOUT, TESTING, RunningSlicer, display

if __name__ == "__main__":
    with display() as screen, tempfile.TemporaryDirectory() as folder:
        running = RunningSlicer(Path(folder), screen, window=True)
        try:
            running.call(TESTING / "modules" / "tutorial.py", "follow", resources=CHECKOUT / "Resources")
            training = TESTING / "modules" / "tutorial_training.py"
            running.call(training, "follow", 3600, resources=CHECKOUT / "Resources", folder=Path(folder))
        finally:
            running.close()
