"""Which files of a folder are frames, and which are whose labels."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from sim2real_endo.datasets.images import IMAGE_ENDINGS

LABEL_ENDINGS = IMAGE_ENDINGS | {".npy"}

_FOLDER_ROLES = {
    "frame": r"(left|colou?r|rgb|raw)?(images?|imgs?|frames?)|raw|rgb|colou?r|originals?",
    "mask": r"(binary|instruments?)?(masks?|segmentations?)|groundtruth|gt|labels?|annotations?|\w+labels",
    "depth": r"depths?(maps?|gt)?",
    "other": r"rightframes|normals|(optical)?flow|occlusions?|overlays?|otherlabels|(parts|type)segmentation",
}
_WORD_ROLES = {
    **dict.fromkeys(("raw", "color", "colour", "rgb", "image", "img", "frame", "framebuffer"), "frame"),
    **dict.fromkeys(("mask", "gt", "class", "instrument", "label", "seg"), "mask"),
    "depth": "depth",
    **dict.fromkeys(("normals", "flow", "occlusion"), "other"),
}
# People also name frames with these, so they mark a label only beside a frame that it could belong to.
_DOUBTFUL_WORDS = {"class", "instrument", "label", "seg", "flow", "occlusion", "normals"}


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


def _folder_role(name: str) -> str | None:
    plain = re.sub(r"[\W_]", "", name.casefold())
    return next((role for role in reversed(_FOLDER_ROLES) if re.fullmatch(_FOLDER_ROLES[role], plain)), None)


def _describe(path: str, folder_role: str | None, place: str) -> _File:
    stem, ending = os.path.splitext(path.rpartition("/")[2])
    words = re.findall(r"\d+|[^\W\d_]+", _folded(stem))
    if words == ["instrument", "instances"]:
        return _File(path, "mask", False, place, stem, "")
    # The last word decides: img_01_class is a mask.
    word = next((word for word in words[-1:] + words[:1] if word in _WORD_ROLES), "")
    role = folder_role or _WORD_ROLES.get(word, "frame")
    if role == "frame" and ending.lower() not in IMAGE_ENDINGS:
        role = "other"
    kept = (word for at, word in enumerate(words) if word not in _WORD_ROLES or 0 < at < len(words) - 1)
    bare_stem = " ".join(str(int(word)) if word.isdecimal() else word for word in kept)
    return _File(path, role, not folder_role and word in _DOUBTFUL_WORDS, place, stem, bare_stem)


def _describe_all(paths: Iterable[str]) -> list[_File]:
    folders: dict[str, tuple[str | None, str]] = {}
    files = []
    for path in paths:
        folder = path.rpartition("/")[0]
        if folder not in folders:
            roles = [(part, _folder_role(part)) for part in folder.split("/") if part]
            deepest = next((role for _, role in reversed(roles) if role), None)
            folders[folder] = deepest, "".join(f"{part}/" for part, role in roles if not role)
        files.append(_describe(path, *folders[folder]))
    return files


def pair_files(paths: Iterable[str]) -> tuple[list[Entry], list[str]]:
    """Return the frames in order with their labels, and the labels that belong to no frame."""
    alike: dict[tuple[str, str], list[_File]] = defaultdict(list)
    for file in _describe_all(paths):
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
