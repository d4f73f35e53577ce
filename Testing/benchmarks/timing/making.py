"""The inputs that no command makes: `python making.py KIND OUT ARGUMENT...`."""

import sys
from pathlib import Path

import cv2
import numpy as np

from engine.datasets.screens import Screen, octagon
from sim2real_endo.datasets.predictions import PredictionsWriter
from sim2real_endo.datasets.sources import open_frames


def video(out, dataset, *shape):
    """The dataset's frames to and fro, with grain, in an octagon beside a column of text."""
    from engine.datasets.recordings import record

    count, width, height = map(int, shape)
    left, across = width * 3 // 10, width * 2 // 3
    lens = octagon((height, width), left, 0, across, height, height // 6)
    screen = Screen(lens, text_at=(width // 50, height // 8)).show()
    scenes = [frame.rgb for frame in open_frames(dataset).stream(labels=False)]
    scenes += scenes[-2:0:-1]
    grain = np.random.default_rng(0).integers(0, 8, (2 * height, width, 3), np.uint8)

    def picture(number):
        scene = np.zeros_like(screen)
        scene[:, left : left + across] = cv2.resize(scenes[number % len(scenes)], (across, height))
        scene = cv2.add(scene, grain[number * 97 % height :][:height])
        return cv2.copyTo(scene, lens.view(np.uint8), screen.copy())

    settings = {"preset": "superfast", "g": "50", "qmin": "18", "qmax": "30"}
    record(out / "video.mp4", map(picture, range(count)), "libx264", options=settings)


def predictions(out, dataset):
    settings = {"kind": "depth", "model": {}, "metric": True, "overlays": False, "video": False}
    with open_frames(dataset) as frames, PredictionsWriter(out, frames, **settings) as writer:
        for frame in frames.stream():
            writer.write(frame, frame.depth)


def scans(out, ct, count):
    """One patient with other margins, so that no scan is a copy of another."""
    import SimpleITK as sitk

    image = sitk.ReadImage(ct)
    for number in range(int(count)):
        sitk.WriteImage(image[number % 8 :, number // 8 % 8 :, number // 64 :], out / f"patient-{number}.nrrd")


if __name__ == "__main__":
    kind, out, *arguments = sys.argv[1:]
    {"video": video, "predictions": predictions, "scans": scans}[kind](Path(out), *arguments)
