import pytest

import sim2real_endo as engine


@pytest.fixture(scope="package")
def colon_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mapping")
    scan = engine.run(engine.PhantomOptions(out=folder / "scan", quick=True))["ct"]
    engine.run(engine.SegmentOptions(input=scan, out=folder / "colon"))
    return folder / "colon"


@pytest.fixture(scope="package")
def dataset(colon_folder):
    """3 cm in and out again, through a fisheye with an octagonal border."""
    out = colon_folder.with_name("dataset")
    flight = {"frames": 40, "stretch_mm": (200, 230), "seed": 7, "noise": 0.3}
    engine.run(engine.RenderOptions(colon=colon_folder, out=out, lens="fisheye", border="octagon", **flight))
    return out
