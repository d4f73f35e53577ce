"""The camera's path from frames and their depth, in pieces wherever it is lost."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sim2real_endo.mapping.adjustment import LINKS, Fit, adjust, fit_pose
from sim2real_endo.mapping.keyframe import TERMS, DepthCorrection, DepthErrors, Keyframe
from sim2real_endo.mapping.matching import Picture, Spots, choose_spots, guess_by_flow, match

FEWEST_FRAMES = 3
MOST_KEYFRAMES = 2000
_PATIENCE_FRAMES = 5
_FEWEST_INLIERS = 25
_LEAST_FOUND_SHARE = 0.1
_SETTLED_PX = 2.0
# One stretch of colon looks like another, so after a cut a few dozen spots can agree by chance. A fit that is vague, or
# has far fewer inliers than the last, is believed only if nearly all of its matches agree.
_SOUND_FITS = ((0.6, 0.5, 0.008), (0.88, 0.25, 0.02))
"""The least share of matches that agree, the least share of the last frame's inliers, and the most uncertainty."""
_KEYFRAME_TRAVEL = 0.2
_KEYFRAME_INLIER_SHARE = 0.6
_WINDOW = 5
_FINAL_STEPS = 5


@dataclass(frozen=True)
class Track:
    indices: list[int]
    poses: np.ndarray
    """Camera to world, for each of those frames."""
    keyframes: dict[int, DepthCorrection]
    """The frames to fuse, and how to bring the depth of each into line with the poses."""
    median_distance: float
    lost: bool = False
    """Whether it ends because the next frames could not be placed."""


@dataclass(frozen=True)
class _Placed:
    index: int
    host: Keyframe
    in_host: np.ndarray
    wall_distance: float
    """What the keyframe's depth was then, because `in_host` scales with it."""

    @property
    def pose(self) -> np.ndarray:
        in_host = self.in_host.copy()
        in_host[:3, 3] *= self.host.wall_distance / self.wall_distance
        return self.host.pose @ in_host


def motion(change: np.ndarray, wall_distance: float, turn_weight: float = 1.0) -> float:
    """Roughly the angle by which a change of pose moves the wall in the picture."""
    turn = np.arccos(np.clip((np.trace(change[:3, :3]) - 1) / 2, -1, 1))
    return float(np.linalg.norm(change[:3, 3]) / wall_distance + turn_weight * turn)


class _Tracker:
    """Follows one piece."""

    def __init__(self, first: Picture, spots: Spots, expected: DepthErrors) -> None:
        self.camera, self.expected = first.view.camera, expected
        self.keyframes: list[Keyframe] = []
        self.placed: list[_Placed] = []
        self._recent: deque[tuple[Picture, np.ndarray]] = deque(maxlen=LINKS)
        """The last keyframes' pictures and 3D points."""
        self._last, self._last_inliers, self._most_inliers = first, len(spots), 0
        self._add_keyframe(first, spots, np.eye(4))

    def _points(self, picture: Picture, keyframe: Keyframe) -> np.ndarray:
        depth = keyframe.correction(picture.texture.shape).apply(picture.view)
        return self.camera.rays * (depth + (depth == 0) * np.float32(keyframe.wall_distance))

    def _add_keyframe(self, picture: Picture, spots: Spots, pose: np.ndarray) -> None:
        terms = self.keyframes[-1].terms if self.keyframes else np.zeros(TERMS)
        new = Keyframe.of(picture.view, spots, pose, terms)
        self.keyframes.append(new)
        points = self._points(picture, new)
        for back, (earlier_picture, earlier_points) in enumerate(reversed(self._recent), start=1):
            earlier = self.keyframes[-1 - back]
            to_new = np.linalg.inv(new.pose) @ earlier.pose
            earlier.matches[back] = match(earlier_picture, earlier.spots, earlier_points, picture, to_new, 1)
            new.matches[-back] = match(picture, spots, points, earlier_picture, np.linalg.inv(to_new), 3 - min(back, 2))
            if back == 1:
                for _ in range(3):
                    adjust(self.camera, self.keyframes[-2:], self.expected, hold_scale=True)
                points = self._points(picture, new)
        if self._recent:
            adjust(self.camera, self.keyframes[-_WINDOW:], self.expected, hold_scale=True)
        self._recent.append((picture, self._points(picture, new)))
        self.placed[-1:] = [_Placed(new.index, new, np.eye(4), new.wall_distance)]
        self._most_inliers = 0

    def _promote_last(self) -> bool:
        """Make the last placed frame a keyframe, if it is not one and has enough to hold on to."""
        if self.placed[-1].index == self.keyframes[-1].index:
            return False
        spots = choose_spots(self._last)
        if len(spots) >= _FEWEST_INLIERS:
            self._add_keyframe(self._last, spots, self.placed[-1].pose)
        return len(spots) >= _FEWEST_INLIERS

    def _guesses(self, picture: Picture) -> Iterator[np.ndarray]:
        host, last = self.keyframes[-1], self.placed[-1].pose
        if len(self.placed) > 1:
            yield np.linalg.inv(last @ np.linalg.inv(self.placed[-2].pose) @ last) @ host.pose
        host_picture, points = self._recent[-1]
        if (guess := guess_by_flow(host_picture, host.spots, points, picture)) is not None:
            yield guess
        yield np.linalg.inv(last) @ host.pose

    def _refine(self, picture: Picture, guess: np.ndarray) -> Fit | None:
        host, (host_picture, points) = self.keyframes[-1], self._recent[-1]
        for levels in (2, 1, 1):
            matches = match(host_picture, host.spots, points, picture, guess, levels)
            fit = fit_pose(self.camera, host, matches, guess, self.expected)
            surprise, guess = motion(fit.to_target @ np.linalg.inv(guess), host.wall_distance), fit.to_target
            if surprise * self.camera.focal < _SETTLED_PX or fit.inliers < _FEWEST_INLIERS / 2:
                break
        agreeing = fit.inliers / max(matches.found.sum(), 1)
        kept = fit.inliers / self._last_inliers if len(self.placed) > 1 else 1
        sound = any(agreeing >= share and kept >= low and fit.uncertainty < most for share, low, most in _SOUND_FITS)
        return fit if sound and fit.inliers >= max(_FEWEST_INLIERS, _LEAST_FOUND_SHARE * matches.in_view) else None

    def _locate(self, picture: Picture) -> Fit | None:
        """The first guess that does about as well as the frame before, or else the best."""
        fits = []
        for guess in self._guesses(picture):
            if fit := self._refine(picture, guess):
                fits.append(fit)
                if fit.inliers > _KEYFRAME_INLIER_SHARE * self._last_inliers:
                    break
        return max(fits, key=lambda fit: fit.inliers, default=None)

    def follow(self, picture: Picture) -> bool:
        fit = self._locate(picture) or (self._locate(picture) if self._promote_last() else None)
        if fit is None:
            return False
        host = self.keyframes[-1]
        self.placed.append(_Placed(picture.view.index, host, np.linalg.inv(fit.to_target), host.wall_distance))
        self._last, self._last_inliers = picture, fit.inliers
        self._most_inliers = max(self._most_inliers, fit.inliers)
        fading = fit.inliers < _KEYFRAME_INLIER_SHARE * self._most_inliers
        if fading or motion(fit.to_target, host.wall_distance, turn_weight=0.3) > _KEYFRAME_TRAVEL:
            self._promote_last()
        return True

    def finish(self, lost: bool) -> Iterator[Track]:
        if len(self.placed) < FEWEST_FRAMES:
            return
        self._promote_last()
        for _ in range(_FINAL_STEPS if len(self.keyframes) > 1 else 0):
            adjust(self.camera, self.keyframes, self.expected, hold_scale=False)
        shape = self._last.texture.shape
        yield Track(
            [frame.index for frame in self.placed],
            np.array([frame.pose for frame in self.placed]),
            {keyframe.index: keyframe.correction(shape) for keyframe in self.keyframes},
            float(np.median([np.median(keyframe.distances) for keyframe in self.keyframes])),
            lost,
        )


def track(pictures: Iterable[Picture], expected: DepthErrors) -> Iterator[Track]:
    """A few frames that cannot be placed, such as blurred ones, are passed over. More end the piece."""
    tracker: _Tracker | None = None
    unplaced: list[Picture] = []
    waiting: deque[Picture] = deque()
    source = iter(pictures)
    while (picture := waiting.popleft() if waiting else next(source, None)) or unplaced:
        if picture and tracker is None:
            if len(spots := choose_spots(picture)) >= _FEWEST_INLIERS:
                tracker = _Tracker(picture, spots, expected)
        elif picture and tracker and tracker.follow(picture):
            unplaced.clear()
            if len(tracker.keyframes) >= MOST_KEYFRAMES:
                yield from tracker.finish(lost=False)
                tracker = None
        elif tracker:
            unplaced += [picture] if picture else []
            # A piece that has not got going is not worth waiting for.
            if picture is None or len(unplaced) > _PATIENCE_FRAMES or len(tracker.placed) == 1:
                yield from tracker.finish(lost=True)
                waiting.extendleft(reversed(unplaced))
                tracker, unplaced = None, []
    if tracker:
        yield from tracker.finish(lost=False)
