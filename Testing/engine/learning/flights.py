"""Flights through a folded tube, and the same as a user's video. The simulator is loaded only when one is asked for."""

import pytest

from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.options.render import RenderOptions


def write_flight(out, **settings):
    tube = pytest.importorskip("engine.endoscope.bowels").bent_tube()
    from sim2real_endo.endoscope.export import export_dataset

    export_dataset(tube, RenderOptions(**{"colon": "tube", "out": out, "size": 64, "workers": 1, **settings}))
    return out


def write_video(path, dataset):
    from sim2real_endo.datasets.video_writer import VideoWriter

    with VideoWriter(path, 30) as video:
        for frame in open_frames(dataset).stream():
            video.write(frame.rgb)
    return path
