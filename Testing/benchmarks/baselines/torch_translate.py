"""Translate each frame and copy the labels. Frames come back with no more detail than the network's square has.

python torch_translate.py MODEL DATASET OUT
"""

import shutil
import sys
from pathlib import Path

import cv2
from stock_network import Network

name, dataset, out = sys.argv[1:]
shutil.copytree(dataset, out, ignore=shutil.ignore_patterns("rgb"), dirs_exist_ok=True)
Path(out, "rgb").mkdir()
files = sorted(Path(dataset, "rgb").iterdir())
for file, (_, rgb) in zip(files, Network(name).outputs(cv2.imread(str(file)) for file in files), strict=True):
    cv2.imwrite(f"{out}/rgb/{file.name}", cv2.cvtColor(cv2.convertScaleAbs(rgb, alpha=255), cv2.COLOR_RGB2BGR))
