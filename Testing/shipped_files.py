"""The files that each module ships. Run this after adding or removing one: it rewrites the lists in CMakeLists.txt."""

import re
from pathlib import Path

from slicer_host.launch import MODULE_FOLDERS

LIST = re.compile(r"set\(MODULE_PYTHON_(SCRIPTS|RESOURCES)\n(.*?)  \)", re.DOTALL)


def present(module: Path) -> dict[str, list[str]]:
    files = (path.relative_to(module) for path in module.rglob("*") if path.is_file())
    names = sorted(
        file.as_posix()
        for file in files
        if file.name != "CMakeLists.txt" and not any(part.startswith((".", "__pycache__")) for part in file.parts)
    )
    return {
        "SCRIPTS": [name for name in names if name.endswith(".py")],
        "RESOURCES": [name for name in names if not name.endswith(".py")],
    }


def listed(module: Path) -> dict[str, list[str]]:
    return {kind: names.split() for kind, names in LIST.findall((module / "CMakeLists.txt").read_text())}


def rewrite(module: Path) -> None:
    path, files = module / "CMakeLists.txt", present(module)

    def block(match: re.Match[str]) -> str:
        return "\n  ".join([f"set(MODULE_PYTHON_{match[1]}", *files[match[1]], ")"])

    path.write_text(LIST.sub(block, path.read_text()))


if __name__ == "__main__":
    for folder in MODULE_FOLDERS:
        rewrite(folder)
