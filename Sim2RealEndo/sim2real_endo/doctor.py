"""What is installed, whether it works, and the remedy where it does not."""

import importlib
import importlib.metadata
import platform
import re
import sys
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from sim2real_endo import __version__
from sim2real_endo.failures import explain
from sim2real_endo.requirements import GROUPS, REQUIREMENTS, Requirement, install_advice


@dataclass(frozen=True)
class Finding:
    subject: str
    group: str
    verdict: Literal["ok", "missing", "broken"]
    detail: str
    remedy: str = ""

    @property
    def blocks_work(self) -> bool:
        """An extra that is simply not installed is no fault."""
        return self.verdict == "broken" or (self.verdict == "missing" and self.group == "base")


def examine() -> list[Finding]:
    """Import every package, cast a ray and run a kernel on the GPU."""
    findings = [
        Finding("Sim2RealEndo", "base", "ok", __version__),
        Finding("Python", "base", "ok", f"{platform.python_version()} on {platform.platform()}, at {sys.executable}"),
        *map(_examine_package, REQUIREMENTS),
    ]
    working = {finding.subject for finding in findings if finding.verdict == "ok"}
    if {"embreex", "numpy"} <= working:
        findings.append(_examine_ray_casting())
    if "torch" in working:
        findings.append(_examine_device())
    return findings


def _examine_package(requirement: Requirement) -> Finding:
    name, group = requirement.package, requirement.group
    if not requirement.installed:
        return Finding(name, group, "missing", f"needed for {GROUPS[group]}", install_advice(requirement.module))
    try:
        module = importlib.import_module(requirement.module)
    except Exception as error:
        pair = "torch and torchvision together, from one source" if "torch" in name else name
        return Finding(name, group, "broken", f"does not load: {error}", f"Uninstall and install {pair}.")
    version = getattr(module, "__version__", "installed")
    with suppress(importlib.metadata.PackageNotFoundError):  # Slicer's own builds may have no metadata.
        version = importlib.metadata.version(name)
    if version[0].isdigit() and _numbers(version) < _numbers(requirement.oldest):
        return Finding(name, group, "broken", f"{version} is too old", f'Run `pip install "{requirement.specifier}"`.')
    return Finding(name, group, "ok", version)


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def _examine_ray_casting() -> Finding:
    import numpy as np

    try:
        from sim2real_endo.endoscope.raycast import RayCaster

        wall = RayCaster(np.array([[-9, -9, 5], [9, -9, 5], [0, 9, 5]], np.float32), np.array([[0, 1, 2]], np.int32))
        distance = wall.cast(np.zeros(3), np.array([[0.0, 0.0, 1.0]])).distance[0]
        fault = "" if abs(distance - 5) < 1e-3 else f"measured 5 mm as {distance}"
    except Exception as error:
        fault = str(error)
    if fault:
        return Finding("Ray casting", "base", "broken", fault, "Uninstall and install embreex.")
    return Finding("Ray casting", "base", "ok", "works")


def _examine_device() -> Finding:
    try:
        from sim2real_endo.learning.device import probe_device

        return Finding("Device", "train", "ok", probe_device().summary)
    except Exception as error:
        return Finding("Device", "train", "broken", "the GPU cannot be used", explain(error))
