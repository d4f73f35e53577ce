"""The script that `launch.RunningSlicer` runs inside Slicer, real or not. Each call starts with an empty scene."""

import faulthandler
import importlib
import pickle
import sys
import time
import traceback
from pathlib import Path

import slicer
import vtk

failures = []


def note_failure(kind, error, trace):
    """Qt and VTK hand the exceptions of slots and observers to this hook, and carry on."""
    lines = traceback.format_exception(kind, error, trace)
    if trace is not None and kind is AssertionError:
        frame, _ = list(traceback.walk_tb(trace))[-1]
        lines += [f"    {name} = {value!r:.200}\n" for name, value in frame.f_locals.items()]
    failures.append("".join(lines))


@vtk.calldata_type(vtk.VTK_STRING)
def note_vtk_error(window, event, text):
    failures.append(text)


def call(file, function, arguments):
    if str(Path(file).parent) not in sys.path:
        sys.path.append(str(Path(file).parent))
    try:
        return getattr(importlib.import_module(Path(file).stem), function)(**arguments)
    except Exception:
        note_failure(*sys.exc_info())
    finally:
        slicer.mrmlScene.Clear(0)
        slicer.app.processEvents()


def serve(folder):
    request, reply = folder / "request", folder / "reply"
    while folder.exists() and not (folder / "quit").exists():
        if not request.exists():
            time.sleep(0.01)
            continue
        arguments = pickle.loads(request.read_bytes())
        request.unlink()
        result = call(*arguments)
        sys.stdout.flush()
        reply.with_suffix(".new").write_bytes(pickle.dumps((result, failures)))
        reply.with_suffix(".new").replace(reply)
        failures.clear()


faulthandler.enable(sys.__stderr__)
sys.excepthook = note_failure
vtk.vtkOutputWindow.GetInstance().AddObserver(vtk.vtkCommand.ErrorEvent, note_vtk_error)
serve(Path(sys.argv[1]))
