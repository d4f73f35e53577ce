"""Maps, overlays and a video by OpenCV. It finds no lens, erases no text, and its video does not play in a browser.

python torch_predict.py MODEL VIDEO OUT
"""

import sys

import cv2
import numpy as np
from stock_network import Network

name, source, out = sys.argv[1:]
network, capture = Network(name), cv2.VideoCapture(source)
width, height = capture.get(cv2.CAP_PROP_FRAME_WIDTH), capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
size = tuple(round(side * min(1, 960 / width)) for side in (width, height))
video = cv2.VideoWriter(f"{out}/overlay.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 25, size)
frames = (capture.read()[1] for _ in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT))))
for number, (frame, values) in enumerate(network.outputs(frames)):
    stored = (values * 100).astype(np.uint16) if network.model.task == "depth" else (values > 0.5) * np.uint8(255)
    colours = cv2.applyColorMap(cv2.normalize(stored, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U), cv2.COLORMAP_TURBO)
    overlay = cv2.addWeighted(frame, 0.5, colours, 0.5, 0)
    cv2.imwrite(f"{out}/{number}.png", stored)
    cv2.imwrite(f"{out}/{number}.jpg", overlay, [cv2.IMWRITE_JPEG_QUALITY, 90])
    video.write(cv2.resize(overlay, size))
video.release()
