"""Frames a second of prediction on a 1080p video, decoding included, beside a plain frame-by-frame loop.

    python Testing/benchmarks/learning_prediction.py [--video YOURS] [--frames 250]

The networks are the default ones (a head on DINOv2-S) with random weights, so nothing is downloaded.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

sys.path.extend(str(Path(__file__).resolve().parents[2] / folder) for folder in ("Sim2RealEndo", "Testing"))

import cv2
import numpy as np
import torch

from engine.learning.toy_data import REAL_TISSUE, draw_frame, write_dataset
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.datasets.video_writer import VideoWriter
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.predict import predict
from sim2real_endo.learning.train import train
from sim2real_endo.options.predict import PredictOptions
from sim2real_endo.options.train import TrainOptions


def write_video(path, count):
    """A round, grainy picture that drifts."""
    random = np.random.default_rng(0)
    scene = cv2.resize(draw_frame(random, 512, REAL_TISSUE)[0], (1920, 1080))
    scene = cv2.add(scene, random.integers(20, 32, scene.shape, np.uint8))
    lens = cv2.circle(np.zeros((1080, 1920), np.uint8), (960, 540), 640, 1, -1)
    with VideoWriter(path, 25) as video:
        for index in range(count):
            video.write(cv2.copyTo(np.roll(scene, 5 * index, axis=1), lens))
    return path


@torch.no_grad()
def plain_loop(model, video, out):
    """OpenCV reads, resizes and writes one frame at a time, around the network in fp32."""
    out.mkdir()
    capture, count = cv2.VideoCapture(str(video)), 0
    while (frame := capture.read()[1]) is not None:
        small = cv2.cvtColor(cv2.resize(frame, (model.size,) * 2, interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB)
        output = model.predictor(torch.from_numpy(small).to(model.device.name).permute(2, 0, 1)[None] / 255)
        values = cv2.resize(output[0, 0].cpu().numpy(), frame.shape[1::-1])
        stored = (values * 100).astype(np.uint16) if model.task == "depth" else (values > 0.5) * np.uint8(255)
        cv2.imwrite(str(out / f"{count}.png"), stored)
        count += 1
    return count


def rates(task, sim, video, folder, device):
    run = folder / task
    train(TrainOptions(task=task, sim=sim, out=run, steps=1, pretrained=False, preset="quick", device=device))
    model = load_model(run, device)
    model.predict([np.zeros((64, 64, 3), np.uint8)] * 16)

    def command(name, **settings):
        return predict(PredictOptions(model=run, input=video, out=run / name, device=device, **settings))["frames"]

    def streamed():
        with open_frames(video) as frames:
            return sum(1 for _ in model.stream(frames))

    for work in (
        lambda: plain_loop(model, video, run / "plain"),
        streamed,
        lambda: command("bare", overlays=False, video=False),
        lambda: command("all"),
    ):
        started = time.perf_counter()
        yield work() / (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--video", type=Path)
    parser.add_argument("--frames", type=int, default=250)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args()
    print(
        "| Frames/s | Plain loop to PNG | In memory | `predict` to PNG | With overlays, video |\n|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        video = arguments.video or write_video(folder / "clip.webm", arguments.frames)
        sim = write_dataset(folder / "sim", 10)
        for task in ("depth", "instruments"):
            cells = " | ".join(f"{rate:.1f}" for rate in rates(task, sim, video, folder, arguments.device))
            print(f"| {task} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
