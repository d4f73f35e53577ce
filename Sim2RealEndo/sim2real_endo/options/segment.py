"""Options for finding the colon in a CT."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from sim2real_endo.errors import UserError
from sim2real_endo.options.base import Options, OutputOptions, option

MeshFormat = Literal["stl", "obj", "ply", "vtp"]
MESH_ENDINGS = (".stl", ".obj", ".ply", ".vtp", ".vtk", ".glb", ".gltf")
VOLUME_ENDINGS = (".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd")


@dataclass(frozen=True, kw_only=True)
class ColonOptions(Options):
    """The settings that can be shared by many scans."""

    preset: Literal["default", "paper"] = option(
        "default",
        help="The paper's recipe has one threshold, a size filter and a surface that follows the voxels.",
    )
    threshold_hu: float | None = option(
        None,
        help="Voxels below this are gas. By default -800; the paper's recipe takes it from the scan's range.",
        label="Gas threshold (HU)",
        minimum=-1000,
        maximum=-200,
        metavar="HU",
    )
    tagged_fluid: bool | None = option(
        None, help="Count contrast-tagged fluid as lumen. On, except in the paper's recipe."
    )
    shell_voxels: int = option(3, help="The thickness of the shell.", label="Shell (voxels)", minimum=1, maximum=20)
    labelmap: bool = option(False, help="The input is a label map of the lumen, not a CT.", label="Label map")
    label: int | None = option(
        None, help="The lumen's value in a label map that has several.", label="Label value", minimum=1
    )
    mesh_unit: Literal["mm", "cm", "m"] | None = option(
        None, help="The unit of a surface mesh given as input. By default metres for glTF, otherwise millimetres."
    )
    insist: bool = option(False, help="Go on with the likeliest gas even if no distended colon is found.")
    export: tuple[MeshFormat, ...] = option(
        (), help="Also write the surface and the shell in these mesh formats.", label="Mesh formats"
    )


@dataclass(frozen=True, kw_only=True)
class SegmentOptions(ColonOptions, OutputOptions):
    """Adds the scan, and the corrections that hold for it alone."""

    input: Path = option(
        help="A CT (DICOM folder, NRRD, NIfTI or MHA), a label map or .seg.nrrd of the lumen, or a surface mesh.",
        positional=True,
        advanced=False,
    )
    series: int | None = option(
        None, help="Which series of a DICOM folder to read. Without it, several are listed.", minimum=1, metavar="N"
    )
    keep: tuple[int, ...] = option(
        (), help="Gas pockets to keep, by their id in report.json.", label="Keep pockets", minimum=1, metavar="ID"
    )
    drop: tuple[int, ...] = option((), help="Gas pockets to drop.", label="Drop pockets", minimum=1, metavar="ID")
    segmentation: Path | None = option(
        None,
        help="A corrected lumen (.seg.nrrd or label map) for this CT, whose values then only refine the surface.",
        metavar="FILE",
    )
    start_mm: tuple[float, float, float] | None = option(
        None, help="Where the centerline starts, at the rectum (LPS).", label="Start point", metavar="MM"
    )
    end_mm: tuple[float, float, float] | None = option(
        None, help="Where the centerline ends, at the cecum (LPS).", label="End point", metavar="MM"
    )

    @property
    def input_kind(self) -> Literal["ct", "labelmap", "mesh"]:
        name = self.input.name.lower()
        if name.endswith(MESH_ENDINGS):
            return "mesh"
        return "labelmap" if self.labelmap or name.endswith((".seg.nrrd", ".seg.nhdr")) else "ct"

    def check(self) -> None:
        super().check()
        if both := sorted(set(self.keep) & set(self.drop)):
            raise UserError(f"Pocket {both[0]} is in both --keep and --drop. Leave it in one.")
        if self.segmentation and self.input_kind != "ct":
            raise UserError(
                "--segmentation corrects a CT, and the input is a label map or a mesh. Give the CT as the input."
            )
        if (self.keep or self.drop) and (self.segmentation or self.input_kind != "ct"):
            raise UserError(
                "--keep and --drop choose among the gas pockets of a CT, and here the lumen is given. Leave them out."
            )
