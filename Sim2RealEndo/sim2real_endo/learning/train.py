"""`train`: from datasets to a model file. Called again on the same folder, it goes on from its checkpoint."""

import math
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from sim2real_endo.datasets.manifests import MANIFEST, format_of
from sim2real_endo.errors import UserError
from sim2real_endo.learning.data.decode import TrainingData, decode
from sim2real_endo.learning.data.pool import Pool
from sim2real_endo.learning.data.sources import open_sources
from sim2real_endo.learning.data.views import prepare_views
from sim2real_endo.learning.device import Device, explaining_memory, probe_device
from sim2real_endo.learning.model_file import MODEL
from sim2real_endo.learning.monitor import PREVIEW
from sim2real_endo.learning.provenance import describe_run, read_provenance, record_provenance
from sim2real_endo.learning.recipe import starter_for
from sim2real_endo.learning.stages import StageRunner
from sim2real_endo.learning.start import Start, prepare_start, read_init
from sim2real_endo.learning.tasks.choose import build_task
from sim2real_endo.learning.tasks.labeling import Labeling
from sim2real_endo.learning.team import Team, join_team
from sim2real_endo.learning.translate import translate
from sim2real_endo.learning.weights import find_weights
from sim2real_endo.options.train import TrainOptions
from sim2real_endo.options.translate import TranslateOptions
from sim2real_endo.progress import SILENT, Progress
from sim2real_endo.storage import read_json, require_space

_MEMORY_ADVICE = (
    "Any checkpoint is kept. Close other programs and resume the run, or start a new one with a higher --accumulate "
    "or a smaller --size."
)
# Weights, teacher, kept weights and Adam's moments; again while being replaced; and the model files.
_COPIES_OF_WEIGHTS_ON_DISK = 14


def check_training(options: TrainOptions) -> None:
    """Refuse what can be refused without reading frames."""
    device = probe_device(options.device, options.precision)
    recipe, init = read_init(options, options.preset or _default_preset(device))
    for inner in (options, _translation_options(options)) if options.translate_first else (options,):
        with open_sources(inner, recipe, SILENT):
            pass
    if options.translate_first and (others := [path for path in options.sim if format_of(path) != "dataset"]):
        raise UserError(f"{others[0]} is not one rendered dataset. With --translate-first, list each after --sim.")
    needs_weights = (
        init.metadata["encoder_sha256"] if init else recipe.network.has_published_encoder and options.pretrained
    )
    if needs_weights:
        find_weights(str(recipe.network.encoder), options.weights)


def train(options: TrainOptions, progress: Progress = SILENT) -> dict[str, Any]:
    device = probe_device(options.device, options.precision)
    progress.note(device.summary)
    with join_team(device) as team, explaining_memory(_MEMORY_ADVICE):
        # A resumed run keeps the preset that it began with, whatever device it now has.
        begun = team.first(lambda: read_provenance(options.out) or read_provenance(options.out / "translation"))
        preset: Any = options.preset or (begun["recipe"]["preset"] if begun else _default_preset(device))
        options = replace(options, preset=preset, overwrite=False)
        first_step = 0
        if options.translate_first:
            options, first_step = _translate_first(options, device, team, progress)
        metadata = _fit(options, device, team, progress, options.out, first_step)
    facts = ("task", "preset", "method", "steps", "kept_step", "validation", "adaptation_fault", "ssim_weight", "split")
    return {
        "summary": _summary(metadata),
        "model": str(options.out / MODEL),
        "preview": str(options.out / PREVIEW),
        "device": device.description,
        **{name: metadata[name] for name in facts},
    }


def _default_preset(device: Device) -> str:
    return "quick" if device.kind == "cpu" else "best"


def _translation_options(options: TrainOptions) -> TrainOptions:
    only_for_labels: dict[str, Any] = dict.fromkeys(
        ("method", "init", "freeze_encoder", "learning_rate", "ssim_weight", "calibration")
    )
    return replace(
        options,
        task="translation",
        out=options.out / "translation",
        encoder="small" if options.encoder == "small" else None,
        labeled=(),
        validation=(),
        translate_first=False,
        ssim_search=False,
        **only_for_labels,
    )


def _translate_first(options: TrainOptions, device: Device, team: Team, progress: Progress) -> tuple[TrainOptions, int]:
    """Learn a translation and apply it. Return the options for what is left, and the steps taken."""
    inner = _translation_options(options)
    if options.preset == "paper" and len(options.sim) > 1:
        progress.note("As in the paper, translation learns from the first dataset and is applied to the others.")
        inner, options = replace(inner, sim=options.sim[:1]), replace(options, sim=options.sim[1:])
    steps = _fit(inner, device, team, progress, options.out, 0)["steps"]

    def translated(role: str) -> tuple[Path, ...]:
        folders = []
        for number, dataset in enumerate(getattr(options, role), start=1):
            out = options.out / "translated" / f"{role}-{number}"
            if format_of(dataset) != "dataset":
                out = dataset  # Real frames to validate on.
            elif not ((out / MANIFEST).exists() and read_json(out / MANIFEST)["complete"]):
                translate(
                    TranslateOptions(model=str(inner.out), dataset=dataset, out=out, device=options.device), progress
                )
            folders.append(out)
        return tuple(folders)

    sim, validation = team.first(lambda: (translated("sim"), translated("validation")))
    return replace(options, sim=sim, validation=validation), steps


def _fit(
    options: TrainOptions, device: Device, team: Team, progress: Progress, shown_in: Path, first_step: int
) -> dict[str, Any]:
    """Train one model into `options.out`, and return its metadata."""
    folder = options.out
    start = team.each(lambda: prepare_start(options, str(options.preset)))
    if options.real and start.recipe.method == "supervised" and not options.translate_first:
        progress.note("This recipe does not use --real. Add --translate-first or --method teacher-student to use it.")
    team.first(lambda: _prepare_folder(folder, start))
    scratch = folder if folder.is_dir() else Path(tempfile.gettempdir())

    def read_data() -> tuple[Start, TrainingData, dict[str, Any]]:
        with open_sources(options, start.recipe, progress) as sources:
            data = decode(sources, start.recipe, scratch, progress)
            steps = start.recipe.epochs * math.ceil(len(data.pools["sim"]) / start.recipe.batch_size)
            counted = replace(start, recipe=replace(start.recipe, steps=start.recipe.steps or steps))
            return counted, data, describe_run(counted, sources, data, device)

    start, data, facts = team.each(read_data)
    team.first(lambda: record_provenance(folder, facts))
    recipe = start.recipe
    progress.note(
        f"Preset {recipe.preset}: {recipe.method} for {recipe.steps:,} steps at {recipe.network.size} pixels."
    )
    if starter := starter_for(options, recipe.preset):
        progress.note(f"It goes on from {starter}; --no-starter trains a new head.")
    pools = team.each(lambda: _place(data.pools, start, device, scratch, progress))
    seen = [torch.from_numpy(data.frame_hashes), *([start.init.seen_frames] if start.init else [])]
    runner = StageRunner(options, start, pools, facts, torch.cat(seen), device, team, progress, shown_in, first_step)
    return runner.run().metadata


def _prepare_folder(folder: Path, start: Start) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for pattern in (".partial-*.safetensors", "stages/.partial-*", "previews/.partial-*"):
        for leftover in folder.glob(pattern):
            leftover.unlink()
    if not read_provenance(folder):
        learnt = start.network.get_submodule("head") if start.encoder_sha256 else start.network
        require_space(folder, _COPIES_OF_WEIGHTS_ON_DISK * sum(weight.nbytes for weight in learnt.parameters()))


def _place(
    pools: Mapping[str, Pool], start: Start, device: Device, scratch: Path, progress: Progress
) -> dict[str, Pool]:
    if start.recipe.network.task != "translation" and not start.recipe.learns_from_motion:
        task = build_task(replace(start.recipe, method="supervised"), device, start.network)
        assert isinstance(task, Labeling)
        pools = prepare_views(task, pools, scratch, progress)
    moved = [pool.move_if_it_fits(device) for pool in pools.values()]
    if device.kind == "cuda":
        progress.note("The frames are kept on the GPU." if all(moved) else "Frames are streamed to the GPU as needed.")
    return dict(pools)


def _summary(metadata: Mapping[str, Any]) -> str:
    scores = metadata["validation"]
    name = next(name for name in ("dice", "abs_rel", "loss") if name in scores)
    summary = (
        f"Trained {metadata['task']} ({metadata['preset']}, {metadata['method']}) and kept the weights of step "
        f"{metadata['kept_step']:,} of {metadata['steps']:,}; {name} on held-out frames is {scores[name]:.3g}."
    )
    if "ssim_search" in metadata:
        summary += f" The best SSIM weight was {metadata['ssim_weight']:g}."
    if fault := metadata["adaptation_fault"]:
        summary += f" Adaptation was ended early because {fault}, so this is the last teacher that looked sound."
    return summary
