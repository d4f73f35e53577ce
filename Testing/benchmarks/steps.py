"""Commands as steps of a longer job: each is done once, and goes on where it stopped when it is asked for again."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from sim2real_endo import PhantomOptions, SegmentOptions, resume, run
from sim2real_endo.commands import command_for
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.jobs.process import tune_process
from sim2real_endo.storage import read_json, write_json


def done(options) -> Path:
    """The output folder of `options`, finished. A note beside it keeps the options and the result."""
    out, note = options.out, _note(options.out)
    asked = options.to_dict() | {"device": None}
    earlier = read_json(note) if note.exists() and out.exists() else {"options": asked}
    if changed := [name for name, value in earlier["options"].items() if asked.get(name) != value]:
        flag = f"--{changed[0].replace('_', '-')}"
        raise UserError(f"{out} was made with another {flag}. Delete it and what was made from it, or change --out.")
    if "result" not in earlier:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_json(note, earlier)
        print(f"{out} ...", flush=True)
        started = time.process_time()
        result = resume(out) if command_for(options).out_is_job and out.exists() else run(options)
        seconds = time.process_time() - started
        write_json(note, {"options": asked, "result": result, "processor_seconds": seconds})
        print(f"  {result['summary']} ({seconds:.0f} s of processor time)", flush=True)
    return out


def result_of(options) -> dict:
    return read_json(_note(done(options)))["result"]


def _note(out: Path) -> Path:
    return out.with_name(f"{out.name}.json")


def phantom_colon(folder: Path, seed: int) -> Path:
    scan = done(PhantomOptions(out=folder / f"phantom-{seed}-scan", seed=seed, pixel_mm=1.2, slice_mm=1.2))
    return done(SegmentOptions(input=scan / "ct.nrrd", out=folder / f"phantom-{seed}"))


def main(script: Callable[[], None]) -> None:
    tune_process()
    try:
        script()
    except UserError as error:
        sys.exit(str(error))
    except Stopped:
        sys.exit("Stopped. The same command goes on from here.")
