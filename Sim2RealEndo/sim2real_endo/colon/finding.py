"""From a CT colonography to its lumen."""

from dataclasses import dataclass, field, replace

import numpy as np

from sim2real_endo.colon.anatomy import judge_pockets
from sim2real_endo.colon.body import Body, find_body, noise_hu, quieten
from sim2real_endo.colon.catheter import erase_catheter
from sim2real_endo.colon.chain import Stretch
from sim2real_endo.colon.chambers import Chambers, cell_factors
from sim2real_endo.colon.fluid import Pool, find_pools
from sim2real_endo.colon.lumen import OpenSpace, without_specks
from sim2real_endo.colon.pockets import Pocket, inner_pockets, outer_pocket
from sim2real_endo.colon.thresholds import GAS_HU, WALL_HU, gas_threshold_hu, paper_start_hu
from sim2real_endo.colon.volume import Volume
from sim2real_endo.errors import UserError
from sim2real_endo.options.segment import SegmentOptions
from sim2real_endo.progress import Progress

_PAPER_SMALLEST_VOXELS, _PAPER_SMALLEST_ML = 100_000, 61.0


@dataclass
class Finding:
    """A lumen, and what was decided on the way to it."""

    lumen: Volume
    """Its field, upright."""
    pockets: list[Pocket] = field(default_factory=list)
    gas: Chambers | None = None
    """The chambers that the pockets are made of."""
    anus_mm: np.ndarray | None = None
    threshold_hu: float | None = None
    fluid_ml: float = 0.0
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def prepare(ct: Volume, options: SegmentOptions) -> tuple[Volume, Body, list[Pool]]:
    """The scan with its noise tamed, the body in it, and the pools of tagged fluid."""
    body = find_body(ct)
    if options.preset != "paper":
        ct = quieten(ct, noise_hu(ct, body))
    with_fluid = options.preset != "paper" if options.tagged_fluid is None else options.tagged_fluid
    return ct, body, find_pools(ct, body) if with_fluid else []


def _threshold(ct: Volume, options: SegmentOptions) -> tuple[float, list[str]]:
    if options.preset != "paper" or options.threshold_hu is not None:
        return gas_threshold_hu(options, 0, 0), []
    extremes = float(ct.values.min()), float(ct.values.max())
    start_hu, threshold_hu = paper_start_hu(*extremes), gas_threshold_hu(options, *extremes)
    clamped = "" if start_hu == threshold_hu else f", which was clamped to {threshold_hu:.0f} HU"
    return threshold_hu, [
        f"The paper's threshold, a third of the way up the scan's range, is {start_hu:.0f} HU{clamped}."
    ]


def _is_distended(colon: list[Stretch]) -> bool:
    """Natural gas comes in short pockets that add up to a few hundred millilitres at most."""
    one_long = any(stretch.length_mm >= 500 and stretch.volume_ml >= 150 for stretch in colon)
    return one_long or (sum(s.volume_ml for s in colon) >= 400 and sum(s.length_mm for s in colon) >= 450)


def _insist(pockets: list[Pocket], colon: list[Stretch], options: SegmentOptions) -> str:
    """Refuse a scan without a distended colon, unless the user insists or has chosen pockets; then return a warning."""
    volume_ml = sum(stretch.volume_ml for stretch in colon)
    found = f"No distended colon was found: only {volume_ml:.0f} mL of gas could be colon"
    if not (options.insist or options.keep):
        raise UserError(
            f"{found}, where a CT colonography has 500 mL or more. Check that this is the right scan, or add "
            "--insist to go on with the likeliest gas."
        )
    inner = [pocket for pocket in pockets if len(pocket.members)]
    inner.sort(key=lambda pocket: (pocket.volume_ml < 10, pocket.kind in ("lung", "outside air")))
    if options.insist and inner and not inner[0].kept:
        inner[0].kept = inner[0].overruled = True
    return f"{found}. What is shown may be something else."


def _overrule(pockets: list[Pocket], options: SegmentOptions) -> None:
    for flag, numbers, kept in (("--keep", options.keep, True), ("--drop", options.drop, False)):
        for number in numbers:
            if number > len(pockets):
                raise UserError(
                    f"{flag} names pocket {number}, and this scan has {len(pockets)}. report.json lists them."
                )
            pocket = pockets[number - 1]
            pocket.kept, pocket.overruled, pocket.doubtful = kept, kept != (pocket.kind == "colon"), False


def _apply_size_filter(pockets: list[Pocket], voxel_ml: float) -> None:
    # On coarser voxels than the paper's, its count would take in the whole colon.
    smallest_ml = min(_PAPER_SMALLEST_VOXELS * voxel_ml, _PAPER_SMALLEST_ML)
    for pocket in pockets:
        if pocket.kept and pocket.volume_ml < smallest_ml:
            pocket.judge("other", f"It is under {smallest_ml:.0f} mL, the paper's limit on size.")


def _seeds(pockets: list[Pocket], gas: Chambers | None, body: Body, factors: np.ndarray) -> np.ndarray:
    kept = [pocket for pocket in pockets if pocket.kept]
    seeds = [np.argwhere(body.outer_air) * factors + factors // 2 for pocket in kept if not len(pocket.members)]
    if gas is not None:
        seeds.append(gas.voxels[np.isin(gas.chamber, np.concatenate([pocket.members for pocket in kept]))])
    return np.concatenate(seeds)


def find_in_ct(ct: Volume, options: SegmentOptions, progress: Progress) -> Finding:
    """Find the colon in an upright CT colonography."""
    progress.stage("Finding gas and fluid")
    threshold_hu, notes = _threshold(ct, options)
    ct, body, pools = prepare(ct, options)
    space = OpenSpace(ct, threshold_hu, pools, None if options.preset == "paper" else max(WALL_HU, threshold_hu))
    # The paper's threshold can fall so low that noise riddles the gas, and no shape can be judged from that.
    judged_hu = threshold_hu if options.threshold_hu is not None else max(threshold_hu, GAS_HU)
    gas = replace(space, threshold_hu=judged_hu).chambers_in(body)

    progress.stage("Telling colon from other gas")
    pockets = outer_pocket(ct, body) + (inner_pockets(gas, ct, body) if gas else [])
    pockets.sort(key=lambda pocket: -pocket.volume_ml)
    for number, pocket in enumerate(pockets, 1):
        pocket.id = number
    colon, anus_mm = judge_pockets(pockets, gas, ct, body) if gas else ([], None)
    if options.preset == "paper":
        _apply_size_filter(pockets, ct.voxel_ml)
    warnings = [] if _is_distended(colon) else [_insist(pockets, colon, options)]
    _overrule(pockets, options)
    if not any(pocket.kept for pocket in pockets):
        raise UserError("No gas pocket is left to make a lumen from. Keep at least one, or check the scan.")

    progress.stage("Measuring the wall")
    seeds = _seeds(pockets, gas, body, cell_factors(ct))
    lumen = space.grow(seeds)
    wanted = any(pocket.kept and pocket.kind == "catheter" for pocket in pockets)
    if anus_mm is not None and not wanted and erase_catheter(lumen, ct, anus_mm):
        notes.append("The catheter in the rectum was erased.")
    lumen = without_specks(lumen)
    fluid_cells = np.count_nonzero(ct.values[tuple(seeds.T)] > 0)
    fluid_ml = float(fluid_cells * cell_factors(ct).prod() * ct.voxel_ml)
    return Finding(lumen, pockets, gas, anus_mm, threshold_hu, fluid_ml, notes, warnings)
