"""The launcher. It reads the command line as Slicer does, and like Slicer keeps running after its script ends."""

import os
import sys
import tempfile
import traceback
from pathlib import Path

from PySide6 import QtCore

HOME_VARIABLE = "SLICER_HOST_HOME"
SWITCHES = {"--no-main-window", "--no-splash", "--testing", "--ignore-slicerrc", "--exit-after-startup"}
ANSWERED_BY_SLICER = {"--help", "-h", "--version", "--home"}


def parse(arguments):
    """Split into Slicer's own flags and what reaches the script."""
    flags, rest = {"--additional-module-paths": []}, []
    while arguments:
        argument = arguments.pop(0)
        if argument == "--":
            return flags, rest + arguments
        if argument in SWITCHES | ANSWERED_BY_SLICER:
            flags[argument] = True
        elif argument in ("--python-script", "--python-code", "-c"):
            flags[argument] = arguments.pop(0)
        elif argument == "--additional-module-paths":
            while arguments and not arguments[0].startswith("-"):
                flags[argument].append(Path(arguments.pop(0)).resolve())
        else:
            rest.append(argument)
    return flags, rest


def run(flags, rest, home):
    sys.path[0] = str(Path(__file__).resolve().parent.parent)
    from slicer_host.application import start

    window, testing = "--no-main-window" not in flags, "--testing" in flags
    application = start(home, flags["--additional-module-paths"], window, testing)
    script, code = flags.get("--python-script"), flags.get("--python-code") or flags.get("-c")
    sys.argv = [script or "", *rest]
    status = 0
    try:
        if script:
            sys.path.insert(0, str(Path(script).resolve().parent))
            # Slicer reads it in the system's encoding, which differs between computers.
            source = compile(Path(script).read_text("ascii"), script, "exec")
            exec(source, {"__name__": "__main__", "__file__": script})
        if code:
            exec(code, {"slicer": sys.modules["slicer"]})
    except SystemExit as request:
        return request.code
    except Exception:
        traceback.print_exc()
        status = 1
    finally:
        sys.stdout.flush()
    if application._exit_status is not None:
        QtCore.QTimer.singleShot(0, lambda: application.exit(application._exit_status))
    elif testing or "-c" in flags or "--exit-after-startup" in flags:
        QtCore.QTimer.singleShot(0, lambda: application.exit(status))
    status = application.exec()
    application._modules._unload()
    return status


def main():
    flags, rest = parse(sys.argv[1:])
    if ANSWERED_BY_SLICER & set(flags):
        print("Slicer answers this flag itself.")
        return
    with tempfile.TemporaryDirectory() as scratch:
        status = run(flags, rest, Path(os.environ.get(HOME_VARIABLE, scratch)))
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status or 0)  # VTK and Qt objects would be torn down in no particular order.


main()
