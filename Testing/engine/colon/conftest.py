import json
from types import SimpleNamespace

import numpy as np
import pytest
import SimpleITK as sitk

from sim2real_endo.colon.command import segment
from sim2real_endo.colon.phantom.command import write_phantom
from sim2real_endo.options.phantom import PhantomOptions
from sim2real_endo.options.segment import SegmentOptions


class Result:
    """A COLON folder, read without our own readers."""

    def __init__(self, folder):
        self.folder = folder
        self.lumen = sitk.ReadImage(folder / "lumen.seg.nrrd")
        markups = json.loads((folder / "centerline.mrk.json").read_text())["markups"]
        self.curves = [np.array([point["position"] for point in curve["controlPoints"]]) for curve in markups]

    @property
    def report(self):
        return json.loads((self.folder / "report.json").read_text())

    def mask_on(self, image):
        return sitk.GetArrayFromImage(sitk.Resample(self.lumen, image, interpolator=sitk.sitkNearestNeighbor)) > 0

    def dice(self, other):
        ours, theirs = self.mask_on(other.lumen), sitk.GetArrayFromImage(other.lumen) > 0
        return 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())

    def holds(self, point_mm):
        index = self.lumen.TransformPhysicalPointToIndex([float(value) for value in point_mm])
        return (
            all(0 <= i < size for i, size in zip(index, self.lumen.GetSize(), strict=True)) and self.lumen[index] == 1
        )

    def parts(self):
        return int(sitk.GetArrayFromImage(sitk.ConnectedComponent(self.lumen)).max())


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    def run(source, **options):
        out = tmp_path_factory.mktemp("colon") / "out"
        segment(SegmentOptions(input=source, out=out, **options))
        return Result(out)

    return run


@pytest.fixture(scope="session")
def make_phantom(tmp_path_factory):
    def make(**options):
        folder = tmp_path_factory.mktemp("phantom")
        write_phantom(PhantomOptions(out=folder, **{"quick": True, **options}))
        facts = json.loads((folder / "truth.json").read_text())
        return SimpleNamespace(ct=folder / "ct.nrrd", truth=Result(folder / "truth"), facts=facts)

    return make


@pytest.fixture(scope="session")
def phantom(make_phantom):
    return make_phantom(seed=1)


@pytest.fixture(scope="session")
def colon(run, phantom):
    return run(phantom.ct, export=("stl", "obj", "ply"))


@pytest.fixture
def save(tmp_path):
    """Write an array, with the geometry of an image or with cubic voxels."""

    def save(values, like=None, name="volume.nrrd", voxel_mm=1.0):
        image = sitk.GetImageFromArray(values.astype(np.uint8) if values.dtype == bool else values, isVector=False)
        if like is None:
            image.SetSpacing([voxel_mm] * values.ndim)
        else:
            image.CopyInformation(like)
        sitk.WriteImage(image, tmp_path / name)
        return tmp_path / name

    return save
