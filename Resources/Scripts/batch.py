"""The command line, inside Slicer. It opens no dialog, and Slicer exits with the command's status.

    Slicer --no-splash --no-main-window --python-script batch.py -- segment scan.nrrd --out colon

Without the "--", Slicer takes --help and other flags for itself. With --yes, missing packages are installed.
"""

import sys


def run(arguments: list[str]) -> int:
    try:
        from Sim2RealEndoCommon.batch import runCommandLine
    except ImportError as error:
        advice = "Install the extension, or give its three module folders to --additional-module-paths."
        print(f"Error: Sim2RealEndo is not loaded ({error}). {advice}", file=sys.stderr)
        return 1
    return runCommandLine(arguments)


# Slicer keeps running after a script, even one that fails, unless it calls sys.exit.
sys.exit(run(sys.argv[1:]))
