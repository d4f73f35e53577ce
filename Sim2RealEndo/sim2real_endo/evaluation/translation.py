"""Translation models: how real their frames look, and how well they keep geometry."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack

import numpy as np

from sim2real_endo.datasets.frames import Frames
from sim2real_endo.datasets.pictures import contact_sheet
from sim2real_endo.datasets.real_frames import spread_evenly
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.evaluation.distances import frechet_distance, kernel_distance, share_of_gap_closed
from sim2real_endo.evaluation.geometry_shift import edge_shift_px
from sim2real_endo.evaluation.inception import EXTRACTOR, inception_features
from sim2real_endo.evaluation.results import Results, as_arrays
from sim2real_endo.learning.device import probe_device
from sim2real_endo.learning.inference import Model, load_model
from sim2real_endo.options.evaluate import EvaluateOptions
from sim2real_endo.progress import Progress

SHIFT = "edge shift (px)"
_FEWEST = 4
_WORST_SHOWN = 6


def evaluate_translation(
    methods: dict[str, list[int]], frames: Frames, options: EvaluateOptions, progress: Progress
) -> Results:
    if options.real is None:
        raise UserError("A translation is judged against real frames. Give --real a video or a folder of them.")
    results = Results("translation", methods, frames.groups, {}, SHIFT)
    device = probe_device(options.device).name

    def features(name: str, images: Iterable[np.ndarray], count: int) -> np.ndarray:
        progress.stage(f"Measuring {name}", count)
        return inception_features(images, device, options.weights, progress)

    def features_of(name: str, source: Frames, indices: list[int]) -> np.ndarray:
        return features(name, (frame.rgb for frame in source.stream(indices, labels=False)), len(indices))

    with ExitStack() as stack:
        real, other, plain = (
            stack.enter_context(open_frames(path, options, progress)) if path else None
            for path in (options.real, options.other_real, options.plain)
        )
        assert real is not None
        in_reference, in_floor = (_usable(real), _usable(other)) if other else _halves(real, results.warnings)
        count = min(options.samples, len(in_floor), len(_usable(frames)), len(_usable(plain or frames)))
        if min(count, len(in_reference)) < _FEWEST:
            raise UserError(f"FID needs at least {_FEWEST} frames in each set, and hundreds to mean much. Give more.")
        reference = features_of("real frames", real, spread_evenly(in_reference, options.samples))
        chosen = spread_evenly(_usable(frames), count)
        sets = {
            "floor": features_of("other real frames", other or real, spread_evenly(in_floor, count)),
            "untranslated": features_of("simulated frames", frames, chosen),
        }
        sets["plain"] = (
            features_of("the plain look", plain, spread_evenly(_usable(plain), count))
            if plain
            else sets["untranslated"]
        )
    shifts: list[dict[int, dict[str, float]]] = [{} for _ in options.models]
    translated = []
    for position, name in enumerate(options.models):
        model = load_model(name, options.device, options.weights)
        translated.append(features(f"model {position + 1}", _translate(model, frames, chosen, shifts[position]), count))
        for method in (method for method, positions in methods.items() if positions[0] == position):
            results.pictures.append(_most_moved(method, model, frames, shifts[position]))
    results.scores = as_arrays(shifts, len(frames))
    results.distances = _distances(reference, sets, translated, methods) | {"frames_in_each_set": count}
    return results


def _usable(frames: Frames) -> list[int]:
    return [index for index in range(len(frames)) if index not in frames.dropped]


def _halves(real: Frames, warnings: list[str]) -> tuple[list[int], list[int]]:
    indices, sizes, second = _usable(real), [0, 0], set()
    for group, size in Counter(real.groups).most_common():
        if half := int(sizes[1] < sizes[0]):
            second.add(group)
        sizes[half] += size
    if not second:
        warnings.append("The real frames are of one video, so the floor compares its halves and is too low.")
        return indices[: len(indices) // 2], indices[len(indices) // 2 :]
    return [i for i in indices if real.groups[i] not in second], [i for i in indices if real.groups[i] in second]


def _translate(
    model: Model, frames: Frames, chosen: list[int], shifts: dict[int, dict[str, float]]
) -> Iterator[np.ndarray]:
    for frame, output in model.stream(frames, chosen):
        rgb = model.at_full_size(frame.rgb, frame.lens, output)
        shifts[frame.index] = {SHIFT: edge_shift_px(frame.rgb, rgb)}
        yield rgb


def _most_moved(name: str, model: Model, frames: Frames, shifts: dict[int, dict[str, float]]) -> tuple[str, np.ndarray]:
    worst = [frames.read(index, False) for index in sorted(shifts, key=lambda i: -shifts[i][SHIFT])[:_WORST_SHOWN]]
    tiles = [frame.rgb for frame in worst] + [model.predict([frame.rgb], frame.lens)[0] for frame in worst]
    captions = [f"frame {frame.index}: {shifts[frame.index][SHIFT]:.2f} px" for frame in worst] + [""] * len(worst)
    return f"{name}, by {SHIFT}. Simulated above, translated below.", contact_sheet(
        tiles, len(worst), captions=captions
    )


def _distances(
    reference: np.ndarray, sets: dict[str, np.ndarray], translated: list[np.ndarray], methods: dict[str, list[int]]
) -> dict:
    floor, plain = (frechet_distance(sets[name], reference) for name in ("floor", "plain"))

    def measure(runs: list[np.ndarray]) -> dict[str, float | None]:
        fid = float(np.mean([frechet_distance(run, reference) for run in runs]))
        kid = float(np.mean([kernel_distance(run, reference) for run in runs]))
        return {"fid": fid, "kid": kid, "gap_closed": share_of_gap_closed(fid, plain, floor) if plain > floor else None}

    return {
        "extractor": EXTRACTOR,
        "dimension": reference.shape[1],
        "reference_frames": len(reference),
        "sets": {name: measure([features]) for name, features in sets.items()},
        "methods": {name: measure([translated[p] for p in positions]) for name, positions in methods.items()},
    }
