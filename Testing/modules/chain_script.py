"""The whole job through the logic classes, as a researcher would script it. test_chain_script.py runs it.

Slicer --no-main-window --python-script chain_script.py -- CT COLONOSCOPY VIDEO LAPAROSCOPY
"""

import json
import sys
import traceback
from pathlib import Path

import numpy as np
import slicer

from ColonMeshBuilder import ColonMeshBuilderLogic
from Sim2RealEndo import Sim2RealEndoLogic
from Sim2RealEndoLib.board import FRAME, RESULT
from VirtualEndoscopy import VirtualEndoscopyLogic

TINY = {"preset": "quick", "encoder": "small", "size": 64}


def main(ct, colonoscopy, video, laparoscopy):
    colon = ColonMeshBuilderLogic().findColon(slicer.util.loadVolume(ct, {}))
    scope, logic = VirtualEndoscopyLogic(), Sim2RealEndoLogic()
    scope.chooseColon(colon.surface)
    scope.exportDataset(out="frames", frames=24, size=64, path="scattered")
    look = logic.train(task="translation", sim=["frames"], real=[colonoscopy], out="look", steps=2, **TINY)
    translated = logic.translate(look["model"], "frames", out="translated")
    depth = logic.followRun(logic.startTraining(task="depth", sim=translated, out="depth", steps=4, **TINY))
    review = logic.predict(model=depth["model"], input=video, out="depth-predictions")
    logic.showFrame(len(review) - 1)
    shown = {name: slicer.util.arrayFromVolume(logic.viewer.board[name])[0].copy() for name in (FRAME, RESULT)}

    scope.exportDataset(out="tools", frames=40, size=64, path="scattered", scene="laparoscopy")
    tools = logic.train(task="instruments", sim=["tools"], real=[laparoscopy], out="masks", steps=40, **TINY)
    logic.predict(model=tools["model"], input="tools", out="mask-predictions", video=False)
    errors = logic.scoreFrames()
    best = min(errors, key=errors.get)
    logic.showFrame(best)
    np.savez("shown.npz", frame=shown[FRAME], depth=shown[RESULT], mask=logic.viewer.mask(), index=best)
    Path("errors.json").write_text(json.dumps(errors))
    for run in ("look", "depth", "masks"):
        logic.forgetRun(run)


try:
    main(*sys.argv[1:])
except Exception:
    traceback.print_exc()
    sys.exit(1)  # Slicer would otherwise keep running.
sys.exit(0)
