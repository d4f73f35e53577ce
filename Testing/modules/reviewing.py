"""Videos and predictions with known content, and the mouse, for the tests of the Sim2RealEndo module."""

import av
import cv2
import numpy as np
import slicer
import vtk
from driving import open_module, pixels, slice_view, wait_until
from vtk.util.numpy_support import numpy_to_vtk

from sim2real_endo.datasets.predictions import PredictionsWriter
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.datasets.writer import DatasetWriter
from sim2real_endo.options.frames import FrameOptions
from Sim2RealEndoCommon.pictures import PICTURE_PLANE_MM
from Sim2RealEndoCommon.preferences import RESULTS_FOLDER
from Sim2RealEndoLib import preferences

SIDE = 96
WHOLE = FrameOptions(find_lens=False, erase_text=False)
TINY = {"preset": "quick", "encoder": "small", "size": 64}


def start_afresh(folder):
    RESULTS_FOLDER.set(folder / "results")
    preferences.RUNS.set("[]")


def fresh_panel(folder, tab="review"):
    start_afresh(folder)
    panel = open_module("Sim2RealEndo")
    panel.showTab(getattr(panel, tab))
    slicer.app.processEvents()
    return panel


def settle(panel):
    """Wait for all of the panel's work, and return the longest block of the window."""
    review = panel.review
    parts = (review, review.crop, review.viewer.truth, review.viewer.masks, panel.train, panel.train.jobs, panel.setUp)
    blocked_s = wait_until(lambda: not any(part.status.busy for part in parts) and not review.viewer.isReading)
    slicer.app.processEvents()
    return blocked_s


def tissue(index):
    """A square frame whose red says which it is, with a white patch at its top left."""
    rgb = np.full((SIDE, SIDE, 3), (100 + 4 * index, 70, 60), np.uint8)
    rgb[8:24, 8:24] = 250
    return rgb


def slope(index):
    """Depth that grows to the right, and from frame to frame."""
    return np.tile(np.linspace(20, 80, SIDE, dtype=np.float32) + index, (SIDE, 1))


def rod(index):
    mask = np.zeros((SIDE, SIDE), bool)
    mask[60:80, 10 + index : 50 + index] = True
    return mask


def screen_with_lens(index):
    """240 x 160, with the picture at 80 20 120 120 and a line of text beside it."""
    screen = np.zeros((160, 240, 3), np.uint8)
    screen[20:140, 80:200] = np.random.default_rng(index).normal((170, 90, 70), 3, (120, 120, 3))
    return cv2.putText(screen, "DOE", (6, 80), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 1)


def write_video(path, pictures):
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=25, options={"g": "12", "qmax": "2"})
        for number, picture in enumerate(pictures):
            if number == 0:
                stream.height, stream.width = picture.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode(None))
    return path


def write_dataset(folder, count=12, masks=True):
    camera = {"model": "pinhole", "width": SIDE, "height": SIDE, "fx": 30, "fy": 30, "cx": 47.5, "cy": 47.5}
    writer = DatasetWriter(folder, frame_count=count, camera=camera, case_id="case", recipe={})
    for index in range(count):
        rgb = tissue(index)
        rgb[rod(index)] = 170
        writer.write(index, rgb, slope(index), rod(index) if masks else None)
    writer.finish()
    return folder


def write_predictions(folder, source, kind, predict, **details):
    details = {"model": {}, "overlays": False, "video": False, **details}
    with open_frames(source, WHOLE) as frames, PredictionsWriter(folder, frames, kind=kind, **details) as writer:
        for frame in frames.stream(labels=False):
            writer.write(frame, predict(frame.index))
    return folder


def add_sequence(pictures, kind="vtkMRMLVectorVolumeNode"):
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", "Recording")
    for number, picture in enumerate(pictures):
        volume, image = getattr(slicer, kind)(), vtk.vtkImageData()
        image.SetDimensions(*picture.shape[1::-1], 1)
        image.GetPointData().SetScalars(numpy_to_vtk(picture.reshape(image.GetNumberOfPoints(), -1), deep=True))
        volume.SetAndObserveImageData(image)
        sequence.SetDataNodeAtValue(volume, str(number / 25))
    return sequence


def on_screen(tag, column, row):
    """Where a pixel of a picture lies in a view, counted from the view's bottom left."""
    to_ras = slicer.util.arrayFromVTKMatrix(slice_view(tag).mrmlSliceNode().GetXYToRAS())
    return np.rint(np.linalg.solve(to_ras, (-column, -row, PICTURE_PLANE_MM, 1))[:2]).astype(int).tolist()


def colour_at(tag, column, row):
    shown = pixels(slice_view(tag))
    x, y = on_screen(tag, column, row)
    return shown[len(shown) - 1 - y, x]


def drag(tag, *places):
    """Press the mouse on a picture's pixel, move it through the others, and let go."""
    view = slice_view(tag)

    def send(event, place):
        view.forceRender()
        view.interactor().SetEventPosition(*on_screen(tag, *place))
        view.interactor().InvokeEvent(event)

    send(vtk.vtkCommand.MouseMoveEvent, places[0])
    send(vtk.vtkCommand.LeftButtonPressEvent, places[0])
    for place in places[1:]:
        send(vtk.vtkCommand.MouseMoveEvent, place)
    send(vtk.vtkCommand.LeftButtonReleaseEvent, places[-1])
    slicer.app.processEvents()
