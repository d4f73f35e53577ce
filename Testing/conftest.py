import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public research data, which is not part of the project."""
    folder = os.environ.get("SIM2REAL_ENDO_DATA")
    if not folder:
        pytest.skip("needs real data: set SIM2REAL_ENDO_DATA (docs/development.md)")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def published_weights():
    if os.environ.get("SIM2REAL_ENDO_YES") != "1":
        pytest.skip("downloads published weights: set SIM2REAL_ENDO_YES=1 to agree")
