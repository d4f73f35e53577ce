"""Each feature as a script or the console calls it, in a Slicer with no window."""

import random

import slicer

from ColonMeshBuilder import ColonMeshBuilderLogic
from Sim2RealEndo import Sim2RealEndoLogic
from Sim2RealEndoCommon.preferences import resultsFolder
from VirtualEndoscopy import VirtualEndoscopyLogic

LIVE_FRAMES, JUMPS = 50, 12


def scope_in(ct, **settings):
    scope = VirtualEndoscopyLogic()
    scope.chooseColon(ColonMeshBuilderLogic().findColon(slicer.util.loadVolume(ct, {})).surface)
    scope.settings.update(**settings)
    return scope


def places(review):
    return random.Random(0).choices(range(len(review)), k=JUMPS)


def open_all():
    yield
    ColonMeshBuilderLogic(), VirtualEndoscopyLogic(), Sim2RealEndoLogic()


def doctor():
    yield
    Sim2RealEndoLogic().checkSetup()


def phantom(quick):
    yield
    ColonMeshBuilderLogic().loadPhantom(quick=quick)


def segment(ct):
    volume = slicer.util.loadVolume(ct, {})
    yield
    ColonMeshBuilderLogic().findColon(volume)


def rebuild(ct):
    scope_in(ct)
    yield
    ColonMeshBuilderLogic().rebuildFromSegment()


def save_mesh(ct):
    scope_in(ct)
    resultsFolder().mkdir()
    yield
    ColonMeshBuilderLogic().exportMesh(resultsFolder() / "colon.stl")


def fly(ct):
    scope = scope_in(ct)
    yield
    scope.start()
    for place_mm in range(LIVE_FRAMES):
        scope.goTo(100 + place_mm)
    scope.stop()


def render(ct, **flight):
    scope = scope_in(ct, **flight)
    yield
    scope.exportDataset()


def coverage(ct, **flight):
    scope = scope_in(ct, **flight)
    yield
    scope.measureCoverage()


def crop(video):
    logic = Sim2RealEndoLogic()
    logic.predictSettings.update(input=video)
    yield
    logic.checkCrop("predict").close()


def fit(**options):
    scope = VirtualEndoscopyLogic()
    scope.settings.update(scene="laparoscopy")
    yield
    scope.fitLook(**options)


def train(**options):
    yield
    Sim2RealEndoLogic().train(**options)


def translate(model, dataset):
    yield
    Sim2RealEndoLogic().translate(model, dataset)


def predict(**options):
    yield
    Sim2RealEndoLogic().predict(**options)


def review(predictions):
    logic = Sim2RealEndoLogic()
    yield
    for place in places(logic.openReview(predictions)):
        logic.showFrame(place)


def calibrate(**options):
    yield
    Sim2RealEndoLogic().calibrate(**options)


def reconstruct(predictions, **options):
    logic = Sim2RealEndoLogic()
    logic.openReview(predictions)
    yield
    (logic.frameSurface if "frame" in options else logic.fuseClip)(**options)
