"""Splits by patient that stay as they are when the cohort grows."""

import random
from collections import Counter
from collections.abc import Iterable, Mapping


def assign_splits(
    patients: Iterable[str], fixed: Mapping[str, str], validation_share: float, test_share: float, seed: int
) -> dict[str, str]:
    """Give each patient who is not in `fixed` to the split that is furthest short of its share."""
    splits = dict(fixed)
    waiting = [patient for patient in dict.fromkeys(patients) if patient not in fixed]
    random.Random(seed).shuffle(waiting)
    total, counts = len(splits) + len(waiting), Counter(splits.values())
    shares = {"train": 1 - validation_share - test_share, "validation": validation_share, "test": test_share}
    for patient in waiting:
        unfilled = [split for split, share in shares.items() if share > 0 and not counts[split]]
        splits[patient] = unfilled[0] if unfilled else max(shares, key=lambda name: shares[name] * total - counts[name])
        counts[splits[patient]] += 1
    return splits
