"""The inputs of one size, made when they are first needed. The seed decides their content and their exact sizes."""

import random
import shutil
from pathlib import Path

from timing.processes import run_command, run_python

SIZES = ("small", "large")
_SPREAD = 0.08


class Inputs:
    def __init__(self, folder, size, seed, times, result_of):
        self.folder, self.seed, self._size, self._times = folder, seed + SIZES.index(size), size, times
        self.result_of = result_of
        """Takes a feature's name, and gives the folder that its command wrote."""

    def either(self, small, large):
        return small if self._size == "small" else large

    def about(self, small, large):
        usual = self.either(small, large)
        return usual * random.Random(f"{self.seed} {usual}").uniform(1 - _SPREAD, 1 + _SPREAD)

    def count(self, small, large):
        return max(1, round(self.about(small, large) * self._times))

    def pixels(self, small, large):
        return 2 * round(self.about(small, large) / 2)

    def _made(self, name, make):
        path, mark = self.folder / name, self.folder / f"{name}.made"
        if not mark.exists():
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir(parents=True)
            make(path)
            mark.touch()
        return path

    def _by_command(self, name, command, **options):
        return self._made(name, lambda out: run_command(command, {"seed": self.seed, **options}, out))

    def _by_script(self, name, *arguments):
        return self._made(name, lambda out: run_python(Path(__file__).with_name("making.py"), name, out, *arguments))

    @property
    def ct(self):
        voxel_mm = self.about(1.6, 0.75)
        return self._by_command("scan", "phantom", pixel_mm=voxel_mm, slice_mm=voxel_mm * 1.1) / "ct.nrrd"

    @property
    def voxels(self):
        with self.ct.open("rb") as header:
            return " x ".join(next(line for line in header if line.startswith(b"sizes:")).decode().split()[1:])

    @property
    def colon(self):
        return self.result_of("segment")

    def scans(self, count):
        return self._by_script("scans", self.ct, count)

    @property
    def clip_shape(self):
        return {"frames": self.count(36, 130), "size": self.pixels(200, 370)}

    @property
    def clip(self):
        """A dataset: a flight up a stretch of the colon and back, at about a millimetre a frame."""
        stretch_mm = 250, 250 + min(self.clip_shape["frames"] / 2, 500)
        return self._by_command("clip", "render", colon=self.colon, stretch_mm=stretch_mm, **self.clip_shape)

    @property
    def clip_depth(self):
        """Its true depth as a folder of predictions, which is what the review panel fuses."""
        return self._by_script("predictions", self.clip)

    @property
    def video_shape(self):
        return self.count(40, 190), *self.either((720, 576), (1920, 1080))

    @property
    def video(self):
        """Keyhole surgery, which needs no VTK, on a processor's screen."""
        scene = self._by_command("surgery", "render", scene="laparoscopy", path="flight", frames=40, size=320)
        return self._by_script("video", scene, *self.video_shape) / "video.mp4"

    @property
    def sim(self):
        return self._by_command("sim", "render", scene="laparoscopy", frames=self.count(40, 90), size=224)

    @property
    def real(self):
        """Plain image files with other looks."""
        settings = {"scene": "laparoscopy", "frames": self.count(20, 45), "size": 224, "seed": self.seed + 2}
        other = self._by_command("other", "render", **settings)
        return self._made("real", lambda out: shutil.copytree(other / "rgb", out / "images"))
