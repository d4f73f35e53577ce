"""The `render` command: a colon folder, or none for laparoscopy, to a dataset."""

from typing import Any

from sim2real_endo.datasets.manifests import refuse_foreign
from sim2real_endo.endoscope.export import export_dataset
from sim2real_endo.options.render import RenderOptions
from sim2real_endo.progress import SILENT, Progress


def render(options: RenderOptions, progress: Progress = SILENT) -> dict[str, Any]:
    refuse_foreign(options.out, "dataset")  # Now, because preparing a colon takes seconds.
    if options.colon is None or options.scene == "laparoscopy":
        return export_dataset(None, options, progress)
    # Only reading a colon needs vtk, which a bare compute node lacks.
    from sim2real_endo.colon.store import load_geometry

    return export_dataset(load_geometry(options.colon), options, progress)
