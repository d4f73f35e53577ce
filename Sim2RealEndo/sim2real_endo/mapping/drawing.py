"""Text on pictures."""

import cv2
import numpy as np

INK = (28, 36, 48)


def write_text(
    picture: np.ndarray,
    text: str,
    x: float,
    y: float,
    *,
    scale: float = 0.5,
    colour: tuple[int, int, int] = INK,
    centred: bool = False,
) -> None:
    """`x` and `y` are the left end of the baseline, or the middle of the text."""
    (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)
    corner = (round(x - width / 2), round(y + height / 2 - 1)) if centred else (round(x), round(y))
    cv2.putText(picture, text, corner, cv2.FONT_HERSHEY_SIMPLEX, scale, colour, 1, cv2.LINE_AA)
