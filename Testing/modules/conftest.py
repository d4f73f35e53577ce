"""Tests in `window_*.py` and `headless_*.py` run inside Slicer, with a main window and without one.

Those files import `slicer` and `qt` and never pytest. Their tests may take any fixture whose value can be pickled.
"""

import ast
import inspect
import types
from pathlib import Path

import pytest

import sim2real_endo
from slicer_host.launch import RunningSlicer, display


@pytest.fixture(scope="session")
def screen():
    with display() as environment:
        yield environment


def _running_slicer(tmp_path_factory, screen, window):
    running = RunningSlicer(tmp_path_factory.mktemp("slicer"), screen, window)
    yield running
    running.close()


@pytest.fixture(scope="session")
def window_slicer(tmp_path_factory, screen):
    yield from _running_slicer(tmp_path_factory, screen, window=True)


@pytest.fixture(scope="session")
def headless_slicer(tmp_path_factory, screen):
    yield from _running_slicer(tmp_path_factory, screen, window=False)


def _remote_test(path, definition):
    fixture = f"{path.name.split('_')[0]}_slicer"

    def test(**arguments):
        __tracebackhide__ = True
        arguments.pop(fixture).call(path, definition.name, **arguments)

    names = [fixture, *(argument.arg for argument in definition.args.args)]
    test.__signature__ = inspect.Signature([inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names])
    return test


class FileInSlicer(pytest.Module):
    def _getobj(self):
        module = types.ModuleType(self.path.stem)
        module.__file__ = str(self.path)
        for definition in ast.parse(self.path.read_bytes()).body:
            if isinstance(definition, ast.FunctionDef) and definition.name.startswith("test_"):
                setattr(module, definition.name, _remote_test(self.path, definition))
        return module


def _runs_in_slicer(path):
    return path.suffix == ".py" and path.name.startswith(("window_", "headless_"))


def pytest_pycollect_makemodule(module_path, parent):
    return FileInSlicer.from_parent(parent, path=module_path) if _runs_in_slicer(module_path) else None


def pytest_collect_file(file_path, parent):
    # pytest makes a module by itself of a file that is named on the command line.
    return None if parent.session.isinitpath(file_path) else pytest_pycollect_makemodule(file_path, parent)


@pytest.fixture(scope="session")
def phantom_scan(tmp_path_factory):
    """A small phantom's ct.nrrd, with the folder `truth` beside it."""
    out = tmp_path_factory.mktemp("phantom") / "phantom"
    sim2real_endo.run(sim2real_endo.PhantomOptions(out=out, quick=True))
    return out / "ct.nrrd"


@pytest.fixture(scope="session")
def colon_scene(tmp_path_factory, headless_slicer, phantom_scan):
    """A .mrb with the phantom and its colon."""
    path = tmp_path_factory.mktemp("scene") / "colon.mrb"
    headless_slicer.call(
        Path(__file__).with_name("headless_colon.py"), "save_colon_scene", scan=phantom_scan, path=path
    )
    return path


@pytest.fixture(scope="session")
def chain_data(request, tmp_path_factory):
    """A CT and unlabeled frames: real ones where the data is at hand, and otherwise the phantom and simulated ones."""
    try:
        data = request.getfixturevalue("real_data")
    except pytest.skip.Exception:
        out = tmp_path_factory.mktemp("stand-in") / "frames"
        sim2real_endo.run(
            sim2real_endo.RenderOptions(scene="laparoscopy", frames=12, size=192, seed=9, video=True, out=out)
        )
        video = next(out.glob("*.webm"))
        return {
            "ct": request.getfixturevalue("phantom_scan"),
            **dict.fromkeys(("colonoscopy", "video", "laparoscopy"), video),
        }
    return {
        "ct": data / "ct" / "prone_tagged.nrrd",
        "colonoscopy": data / "colonoscopy" / "cvc_clinicdb" / "train",
        "video": data / "colonoscopy" / "clip.mp4",
        "laparoscopy": data / "instruments" / "endovis15" / "train" / "images",
    }
