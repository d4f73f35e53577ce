"""How much of the FID gap to CVC-ClinicDB the simulator's look closes, and contact sheets beside real frames.

python Testing/benchmarks/endoscope_realism.py COLON [--sheets DIR] [--seeds 0 1 2]

It needs the real data that SIM2REAL_ENDO_DATA names, and Inception's weights. Every set is measured against the
training frames and has as many frames as the validation set, whose own distance is the floor.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from sim2real_endo.colon.store import load_geometry
from sim2real_endo.datasets.images import read_rgb, write_image
from sim2real_endo.datasets.pictures import contact_sheet
from sim2real_endo.endoscope.simulator import Simulator
from sim2real_endo.evaluation.distances import frechet_distance, kernel_distance, share_of_gap_closed
from sim2real_endo.evaluation.inception import EXTRACTOR, inception_features
from sim2real_endo.options.render import SimulationOptions


def spread(total, count):
    return np.linspace(0, total - 1, count).round().astype(int).tolist()


def rendered(simulator, count, **changes):
    simulator = simulator.with_options(replace(simulator.options, **changes))
    return [simulator.frame(index).rgb for index in spread(len(simulator.flight.poses), count)]


def real(folder, count=None):
    files = sorted(folder.glob("*.jpg"))
    return [read_rgb(files[index]) for index in spread(len(files), count or len(files))]


def write_sheets(simulator, data, folder):
    """Real frames in the upper half, simulated ones in the lower."""
    colon = real(data / "colonoscopy/cvc_clinicdb/train", 16) + rendered(simulator, 16, path="scattered", polyps=80)
    keyhole = [
        frame for name in ("endovis15", "robustmis") for frame in real(data / f"instruments/{name}/train/images", 8)
    ]
    keyhole += rendered(simulator, 16, scene="laparoscopy", height=192, border="round")
    write_image(folder / "colon.png", contact_sheet(colon, columns=8))
    write_image(folder / "laparoscopy.png", contact_sheet(keyhole, columns=8))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("colon", type=Path)
    parser.add_argument("--sheets", type=Path, help="Instead, write the contact sheets into this folder.")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    data, simulator = (
        Path(os.environ["SIM2REAL_ENDO_DATA"]),
        Simulator(load_geometry(arguments.colon), SimulationOptions()),
    )
    if arguments.sheets:
        write_sheets(simulator, data, arguments.sheets)
        return
    reference, others = (
        inception_features(real(data / "colonoscopy/cvc_clinicdb" / split)) for split in ("train", "validation")
    )
    floor = frechet_distance(others, reference)
    print(f"{EXTRACTOR}; {len(others)} frames against {len(reference)}; real against real: FID {floor:.0f}\n")
    print("| Frames | FID | KID | Gap closed |\n|---|---|---|---|")
    sets = {"`--preset paper`": {"preset": "paper"}}
    sets |= {f"default, `--seed {seed}`": {"seed": seed} for seed in arguments.seeds}
    sets |= {
        "`--path scattered`": {"path": "scattered"},
        "`--path scattered --lens fisheye --polyps 80`": {"path": "scattered", "lens": "fisheye", "polyps": 80},
        "`--border none`": {"border": "none"},
        "`--preset paper --border octagon`": {"preset": "paper", "border": "octagon"},
    }
    plain = None
    for name, changes in sets.items():
        features = inception_features(rendered(simulator, len(others), **changes))
        fid = frechet_distance(features, reference)
        plain = plain or fid
        closed = share_of_gap_closed(fid, plain, floor)
        print(f"| {name} | {fid:.0f} | {kernel_distance(features, reference):.3f} | {closed:.0%} |", flush=True)


if __name__ == "__main__":
    main()
