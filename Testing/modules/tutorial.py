"""The steps of docs/tutorial.md, as screenshots.py runs them inside Slicer."""

import slicer
from driving import finish, open_module, screenshot, wait_until


def follow(resources):
    pictures = resources / "Screenshots"
    pictures.mkdir(exist_ok=True)
    assert slicer.util.getModule("Sim2RealEndo").icon.pixmap(128, 128).save(str(resources / "Sim2RealEndo.png"))

    builder = open_module("ColonMeshBuilder")
    finish(builder.phantomButton, builder.status)
    finish(builder.findButton, builder.status)
    screenshot(pictures / "colon.jpg")
    builder.corrections.collapsed = False
    pockets = builder.logic.colon.report["pockets"]
    row = next(index for index, pocket in enumerate(pockets) if pocket["kind"] == "stomach")
    builder.pockets.widget.selectRow(row)
    builder.onPocket(pockets[row]["point_in_scan_ras"])
    screenshot(pictures / "pockets.jpg")

    scope = slicer.util.getModuleWidget("VirtualEndoscopy")
    scope.logic.settings.update(out="/data/frames")
    finish(builder.nextButton, scope.status)
    scope.logic.goTo(760)
    wait_until(lambda: not scope.logic.playing and " MB" in scope.estimateLabel.text)
    screenshot(pictures / "fly.jpg")
    scope.exports.collapsed, scope.missed.widget.collapsed = True, False
    finish(scope.missed.measureButton, scope.missed.status)
    scope.missed.table.selectRow(1)
    scope.missed.onPatch(1)
    wait_until(lambda: not scope.missed.status.busy)
    screenshot(pictures / "coverage.jpg")
