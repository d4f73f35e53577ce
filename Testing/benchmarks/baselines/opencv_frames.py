"""Crop each frame to its largest lit region, drop dark and repeated ones, and draw a sheet. It erases no text.

python opencv_frames.py VIDEO OUT
"""

import json
import sys
from pathlib import Path

import cv2
import numpy as np

capture, out = cv2.VideoCapture(sys.argv[1]), Path(sys.argv[2])
kept, pictures, last, number = [], [], np.zeros((32, 32), np.uint8), -1
while (frame := capture.read()[1]) is not None:
    number += 1
    lit = cv2.threshold(cv2.medianBlur(cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY), 5), 12, 255, cv2.THRESH_BINARY)[1]
    if not (regions := cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]):
        continue
    left, top, width, height = cv2.boundingRect(max(regions, key=cv2.contourArea))
    picture = cv2.resize(frame[top : top + height, left : left + width], (256, 256))
    thumbnail = cv2.resize(cv2.cvtColor(picture, cv2.COLOR_BGR2GRAY), (32, 32), interpolation=cv2.INTER_AREA)
    if thumbnail.mean() > 20 and cv2.absdiff(thumbnail, last).mean() > 2:
        kept.append(number)
        last, pictures = thumbnail, [*pictures, picture][:12]
cv2.imwrite(str(out / "preview.png"), np.hstack(pictures))
(out / "kept.json").write_text(json.dumps(kept))
