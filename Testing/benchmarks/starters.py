"""Build the starter models from simulation alone. Run again, it goes on where it stopped.

python Testing/benchmarks/starters.py --out work [--ct supine.nrrd] [--install]

Without --ct, the depth starter learns from phantoms only. Give it only a scan whose licence lets you ship the weights.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from starter_data import colon_views, instrument_views
from steps import done, main

from sim2real_endo import TrainOptions
from sim2real_endo.learning.model_file import STARTERS, read_model

_STEPS = {"depth": 6000, "instruments": 1500}
_VIEWS = {"depth": 12_000, "instruments": 2400}


def training(task: str, folder: Path, ct: Path | None) -> TrainOptions:
    training_sets, held_out = colon_views(folder, ct) if task == "depth" else instrument_views(folder)
    return TrainOptions(
        task=task,
        sim=training_sets,
        validation=held_out,
        preset="quick",
        starter=False,
        steps=_STEPS[task],
        views=_VIEWS[task],
        out=folder / f"starter-{task}",
    )


def build() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True, help="The folder for frames and runs.")
    parser.add_argument("--ct", type=Path, help="A CT colonography to learn from beside the phantoms.")
    parser.add_argument("--tasks", nargs="+", choices=_STEPS, default=list(_STEPS))
    parser.add_argument("--install", action="store_true", help="Replace the engine's starters by the results.")
    arguments = parser.parse_args()
    for task in arguments.tasks:
        run = done(training(task, arguments.out, arguments.ct))
        if arguments.install:
            model = read_model(run)
            halved = {name: value.half() if value.is_floating_point() else value for name, value in model.state.items()}
            replace(model, state=halved).write(STARTERS / f"starter-{task}.safetensors")


if __name__ == "__main__":
    main(build)
