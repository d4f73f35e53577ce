"""The extension as Slicer installs it, on a Python that has none of its dependencies."""

import json
import re
import shutil
from pathlib import Path

import pytest

from shipped_files import listed, present
from slicer_host.launch import CHECKOUT, MODULE_FOLDERS, REAL_SLICER, RunningSlicer
from wheels import write_wheel

INSIDE = Path(__file__).with_name("installed_copy.py")


@pytest.mark.parametrize("module", MODULE_FOLDERS, ids=lambda module: module.name)
def test_cmake_lists_every_file(module):
    assert listed(module) == present(module), "run: python Testing/shipped_files.py"
    assert f"add_subdirectory({module.name})" in (CHECKOUT / "CMakeLists.txt").read_text()


def test_the_files_that_the_catalog_needs_are_there():
    named = re.findall(r"Resources/[\w/]+\.\w+", (CHECKOUT / "CMakeLists.txt").read_text())
    assert len(named) == 3 and all((CHECKOUT / name).is_file() for name in named)
    assert {"$schema", "category", "scm_url"} <= json.loads((CHECKOUT / "Sim2RealEndo.json").read_text()).keys()


@pytest.fixture(scope="module")
def installed(tmp_path_factory, screen):
    """A Slicer whose modules are all in one folder, copied by CMake's lists."""
    folder = tmp_path_factory.mktemp("installed")
    modules = folder / "qt-scripted-modules"
    for module in MODULE_FOLDERS:
        for name in (name for names in listed(module).values() for name in names):
            assert not (modules / name).exists(), f"two modules ship {name}"
            (modules / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(module / name, modules / name)
    running = RunningSlicer(folder, screen, window=True, module_folders=[modules])
    yield running, modules
    running.close()


def test_the_installed_copy_loads_and_asks_before_installing(installed):
    running, modules = installed
    running.call(INSIDE, "open_panels_with_nothing_installed", modules=modules)


@pytest.mark.skipif(bool(REAL_SLICER), reason="it runs pip")
def test_installing_from_a_folder_never_replaces_slicers_own_packages(installed, tmp_path):
    write_wheel(tmp_path, "sample")
    write_wheel(tmp_path, "greedy", needs="Requires-Dist: numpy>=99\n")
    write_wheel(tmp_path, "numpy", "99")
    installed[0].call(INSIDE, "install_from", wheels=tmp_path, target=tmp_path / "target")
    assert sorted(path.name for path in (tmp_path / "target").glob("*.py")) == ["sample.py"]


def test_the_installed_copy_passes_its_self_test(installed):
    installed[0].call(INSIDE, "self_test", module="VirtualEndoscopy")
