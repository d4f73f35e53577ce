"""The CT values that separate gas from wall. It needs only the standard library, so that a form can preview them."""

from sim2real_endo.options.segment import ColonOptions

AIR_HU = -1000.0
GAS_HU = -800.0
"""Low enough that the thinnest wall between two loops stays above it."""
WALL_HU = -500.0
"""Halfway between gas and soft tissue, which is where a blurred edge really lies."""
PAPER_RANGE_HU = (-900.0, -500.0)


def paper_start_hu(lowest_hu: float, highest_hu: float) -> float:
    """A third of the way up the scan's range, where the paper starts before adjusting by hand."""
    return lowest_hu + (highest_hu - lowest_hu) / 3


def gas_threshold_hu(options: ColonOptions, lowest_hu: float, highest_hu: float) -> float:
    """The value below which a voxel is gas, in a scan whose values span the range given."""
    if options.threshold_hu is not None:
        return options.threshold_hu
    if options.preset == "paper":
        return min(max(paper_start_hu(lowest_hu, highest_hu), PAPER_RANGE_HU[0]), PAPER_RANGE_HU[1])
    return GAS_HU
