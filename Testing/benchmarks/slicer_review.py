"""Time the Sim2RealEndo module: the longest block of the window in each action, scrubbing, playing and memory.

python Testing/benchmarks/slicer_review.py [MINUTES]

It makes a 10-second 1080p video with a keyframe every 2 s, and a small one of MINUTES (30 by default). It runs under
the test host, whose views draw nothing meanwhile, or in the Slicer that SIM2REAL_ENDO_SLICER names.
"""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import av
import cv2
import numpy as np

from sim2real_endo import RenderOptions, run
from sim2real_endo.datasets.predictions import PredictionsWriter
from sim2real_endo.datasets.sources import open_frames
from slicer_host.launch import TESTING, RunningSlicer, display


def film(path, picture, count):
    """The picture, sliding sideways."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream("mpeg4", rate=25, options={"g": "50", "qmax": "5"})
        stream.height, stream.width = picture.shape[:2]
        for index in range(count):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.roll(picture, index, 1), format="rgb24")))
        container.mux(stream.encode(None))
    return path


def predictions_for(video, kind, prediction):
    folder = video.with_name(f"{video.stem}-{kind}")
    with (
        open_frames(video) as frames,
        PredictionsWriter(folder, frames, kind=kind, model={}, overlays=False, video=False) as writer,
    ):
        for frame in frames.stream():
            writer.write(frame, prediction)
    return folder


def prepare(folder, minutes):
    dataset = folder / "dataset"
    run(RenderOptions(scene="laparoscopy", frames=100, path="scattered", empty_share=0, out=dataset))
    frame = open_frames(dataset).read(0)
    wide = film(folder / "wide.mp4", cv2.resize(frame.rgb, (1920, 1080)), 250)
    long = film(folder / "long.mp4", cv2.resize(frame.rgb, (96, 64)), round(minutes * 60 * 25))
    predictions = {
        f"{minutes:g} minutes": predictions_for(long, "depth", frame.depth[::8, ::8]),
        "1080p depth": predictions_for(wide, "depth", frame.depth),
        "1080p masks": predictions_for(wide, "mask", frame.mask),
    }
    return {"predictions": predictions, "video": wide, "dataset": dataset}


def report(folder, inputs):
    with display() as screen:
        running = RunningSlicer(folder, screen, window=True)
        try:
            actions, notes = running.call(TESTING / "modules" / "timings_review.py", "measure", folder=folder, **inputs)
        finally:
            running.close()
    print(f"{'':<30}{'seconds':>9}{'block, working':>17}{'block, loading':>17}")
    for name, seconds, working_s, loading_s in actions:
        print(f"{name:<30}{seconds:>9.2f}{1000 * working_s:>14.0f} ms{1000 * loading_s:>14.0f} ms")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        report(Path(scratch), prepare(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 30))
