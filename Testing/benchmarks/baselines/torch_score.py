"""The seven depth metrics after median scaling, or the median scale itself. It has no intervals and no report.

python torch_score.py errors|scale MODEL DATASET OUT
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np
from stock_network import Network

wanted, name, dataset, out = sys.argv[1:]
unit_mm = np.float32(json.loads(Path(dataset, "manifest.json").read_text())["depth_unit_mm"])
files, scales, errors = sorted(Path(dataset, "rgb").iterdir()), [], []
files = files[:: 1 if wanted == "errors" else -(-len(files) // 200)]
for file, (_, depth) in zip(files, Network(name).outputs(cv2.imread(str(file)) for file in files), strict=True):
    true = cv2.imread(f"{dataset}/depth/{file.name}", cv2.IMREAD_UNCHANGED) * unit_mm
    known = (true > 0) & (true <= 200)
    depth, true = depth[known], true[known]
    scales.append(np.median(true) / np.median(depth))
    if wanted == "errors":
        depth *= scales[-1]
        ratio, squares = np.maximum(depth / true, true / depth), (depth - true) ** 2
        means = np.mean(np.abs(depth - true) / true), np.mean(squares / true), np.sqrt(squares.mean())
        errors.append([*means, np.sqrt(np.mean(np.log(ratio) ** 2)), *(np.mean(ratio < 1.25**n) for n in (1, 2, 3))])
np.savetxt(f"{out}/{wanted}.txt", np.mean(errors, axis=0) if errors else [np.median(scales)])
