from dataclasses import replace

import pytest

from engine.endoscope.bowels import bent_tube
from sim2real_endo.endoscope.simulator import Simulator
from sim2real_endo.options.render import SimulationOptions


@pytest.fixture(scope="session")
def tube():
    return bent_tube()


def _variations(simulator):
    return lambda **changes: simulator.with_options(replace(simulator.options, **changes))


@pytest.fixture(scope="session")
def colonoscope(tube):
    """Makes simulators of the tube that differ in the given options."""
    return _variations(Simulator(tube, SimulationOptions(size=64, frames=40)))


@pytest.fixture(scope="session")
def laparoscope():
    return _variations(Simulator(None, SimulationOptions(scene="laparoscopy", size=64, frames=60)))
