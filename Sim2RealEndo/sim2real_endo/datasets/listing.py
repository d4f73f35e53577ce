"""Which files of a folder are frames, and which are whose labels."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from sim2real_endo.datasets.images import IMAGE_ENDINGS

LABEL_ENDINGS = IMAGE_ENDINGS | {".npy"}

_FOLDER_ROLES = {
    "frame": r"(left|colou?r|rgb|raw)?(images?|imgs?|frames?)|raw|rgb|colou?r|originals?",
    "mask": r"(binary|instruments?)?(masks?|segmentations?)|groundtruth|gt|labels?|annotations?",
    "depth": r"depths?(maps?|gt)?",
    "other": r"rightframes|normals|(optical)?flow|occlusions?|overlays?|otherlabels|(parts|type)segmentation",
}
_WORD_ROLES = {
    **dict.fromkeys(("raw", "color", "colour", "rgb", "image", "img", "frame", "framebuffer"), "frame"),
    **dict.fromkeys(("mask", "gt", "class", "instrument", "label", "seg", "segmentation"), "mask"),
    "depth": "depth",
    **dict.fromkeys(("normals", "flow", "occlusion"), "other"),
}
# People also name frames with these, so they mark a label only beside a frame that it could belong to.
_DOUBTFUL_WORDS = {"class", "instrument", "label", "seg", "segmentation", "flow", "occlusion", "normals"}


@dataclass(frozen=True, slots=True)
class Entry:
    """One frame's files, as '/'-separated paths below the folder."""

    name: str
    image: str
    masks: tuple[str, ...]
    """Several where each instrument has its own file."""
    depths: tuple[str, ...]
    ambiguous: bool
    """Whether the labels could as well be another frame's."""

    @property
    def is_robust_mis(self) -> bool:
        return self.image.rpartition("/")[2].lower() == "raw.png"


@dataclass(frozen=True, slots=True)
class _File:
    path: str
    role: str
    doubtful: bool
    place: str
    """The folder, less the parts that name a role."""
    stem: str
    bare_stem: str
    """Less role words, case and padding."""


def natural_order(text: str) -> tuple[str, str]:
    """A sort key under which 2 comes before 10."""
    return re.sub(r"\d+", lambda digits: f"{int(digits[0]):024d}", _folded(text)).replace("/", "\0"), text


def _folded(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()


def _folder_role(name: str, outer_role: str | None) -> str | None:
    plain = re.sub(r"[\W_]", "", name.casefold())
    role = next((role for role, pattern in _FOLDER_ROLES.items() if re.fullmatch(pattern, plain)), None)
    # EndoVis 2017 has a folder for each instrument.
    return role or ("mask" if outer_role == "mask" and plain.endswith("labels") else None)


def _describe_folder(folder: str) -> tuple[str | None, str]:
    """The innermost role that a part of the path names, and the path without such parts."""
    role, place = None, ""
    for part in filter(None, folder.split("/")):
        if named := _folder_role(part, role):
            role = named
        else:
            place += f"{part}/"
    return role, place


def _describe(path: str, folder_role: str | None, place: str) -> _File:
    stem, ending = os.path.splitext(path.rpartition("/")[2])
    words = re.findall(r"\d+|[^\W\d_]+", _folded(stem))
    if words == ["instrument", "instances"]:
        return _File(path, "mask", False, place, stem, "")
    # The last word decides: img_01_class is a mask.
    word = next((word for word in words[-1:] + words[:1] if word in _WORD_ROLES), "")
    role = _WORD_ROLES.get(word, "frame")
    if folder_role and (folder_role != "frame" or word in _DOUBTFUL_WORDS):
        role = folder_role
    if role == "frame" and ending.lower() not in IMAGE_ENDINGS:
        role = "other"
    kept = (word for at, word in enumerate(words) if word not in _WORD_ROLES or 0 < at < len(words) - 1)
    bare_stem = " ".join(str(int(word)) if word.isdecimal() else word for word in kept)
    return _File(path, role, not folder_role and word in _DOUBTFUL_WORDS, place, stem, bare_stem)


def pair_files(paths: Iterable[str]) -> tuple[list[Entry], list[str]]:
    """Return the frames in order with their labels, and the labels that belong to no frame."""
    alike: dict[tuple[str, str], list[_File]] = defaultdict(list)
    describe_folder = cache(_describe_folder)
    for path in paths:
        file = _describe(path, *describe_folder(path.rpartition("/")[0]))
        alike[_folded(file.place), file.bare_stem].append(file)
    paired: list[tuple[_File, list[_File], bool]] = []
    orphans = []
    for files in alike.values():
        frames = [file for file in files if file.role == "frame"] or [file for file in files if file.doubtful]
        labels = [file for file in files if file.role in ("mask", "depth") and file not in frames]
        if not frames:
            orphans += [label.path for label in labels]
        for frame in frames:
            own = labels if len(frames) == 1 else [label for label in labels if label.stem == frame.stem]
            twins = sum(other.stem == frame.stem for other in frames) > 1
            paired.append((frame, own or labels, bool(labels) and len(frames) > 1 and (twins or not own)))
    paired.sort(key=lambda pair: (natural_order(pair[0].place + pair[0].stem), pair[0].path))
    names = unique_names([(frame.place + frame.stem, frame.path) for frame, _, _ in paired])
    entries = [
        Entry(name, frame.path, _paths(labels, "mask"), _paths(labels, "depth"), ambiguous)
        for name, (frame, labels, ambiguous) in zip(names, paired, strict=True)
    ]
    return entries, sorted(orphans)


def _paths(labels: list[_File], role: str) -> tuple[str, ...]:
    return tuple(sorted(label.path for label in labels if label.role == role))


def unique_names(choices: list[tuple[str, str]]) -> list[str]:
    """Take each short name, or its long one where some file system would confuse two short ones."""
    counts = Counter(_folded(short) for short, _ in choices)
    names, taken = [], {name for name, count in counts.items() if count == 1}
    for short, long in choices:
        name = short
        if counts[_folded(short)] > 1:
            name = long
            while _folded(name) in taken:
                name += "_"
            taken.add(_folded(name))
        names.append(name)
    return names


def group_keys(entries: list[Entry], group_by: str) -> list[str]:
    """For each frame, what it shares with the others of its patient or video."""
    # ROBUST-MIS gives each frame a folder.
    names = [entry.name.rpartition("/")[0] if entry.is_robust_mis else entry.name for entry in entries]
    folders = [name.rpartition("/")[0] for name in names]
    if group_by == "top-folder":
        return [folder.partition("/")[0] for folder in folders]
    if group_by == "folder":
        return folders
    starts = [re.sub(r"\d+[^\d/]*$", "", _folded(name)) for name in names]
    frames_in, starts_in = Counter(folders), Counter(folder for folder, _ in set(zip(folders, starts, strict=True)))
    # Where nearly every name starts differently, as with random ids, the starts say nothing.
    return [
        f"{folder}/{start}" if 2 * starts_in[folder] <= frames_in[folder] else folder
        for folder, start in zip(folders, starts, strict=True)
    ]
