"""Pictures of a checkerboard, through OpenCV's own lens models."""

import cv2
import numpy as np

from sim2real_endo.datasets.images import write_image


def opencv_rays(pixels, matrix, terms, fisheye):
    undistort = cv2.fisheye.undistortPoints if fisheye else cv2.undistortPoints
    flat = undistort(np.asarray(pixels, float).reshape(-1, 1, 2), np.array(matrix, float), np.array(terms, float))
    return np.concatenate([flat[:, 0], np.ones((len(flat), 1))], axis=1)


def film_board(folder, size, matrix, terms, fisheye, views=10, tilt=0.5, sway=0.35, distance=8.0, seed=0):
    """A board of 11 x 9 squares, lit from the camera, blurred and noisy."""
    folder.mkdir()
    rng, (width, height) = np.random.default_rng(seed), size
    pixels = (np.indices((2 * height, 2 * width))[::-1].reshape(2, -1).T - 0.5) / 2
    rays = opencv_rays(pixels, matrix, terms, fisheye)
    for view in range(views):
        turn = cv2.Rodrigues(rng.uniform(-1, 1, 3) * [tilt, tilt, 0.6])[0]
        centre = distance * np.array([*rng.uniform(-sway, sway, 2), rng.uniform(0.9, 1.2)])
        reach = (centre @ turn[:, 2]) / (rays @ turn[:, 2])
        x, y, _ = ((rays * reach[:, None] - centre) @ turn).T + np.array([[5.5], [4.5], [0]])
        dark = (x > 0) & (x < 11) & (y > 0) & (y < 9) & ((np.floor(x) + np.floor(y)) % 2 == 0)
        light = (reach > 0) * np.where(dark, 40, 220) * np.minimum(distance / np.abs(reach), 1.1) ** 0.5
        picture = cv2.resize(light.reshape(2 * height, 2 * width), size, interpolation=cv2.INTER_AREA)
        picture = cv2.GaussianBlur(picture, (0, 0), 0.7) + rng.normal(0, 2, picture.shape)
        write_image(folder / f"{view}.png", np.repeat(picture.clip(0, 255).astype(np.uint8)[..., None], 3, axis=2))
    return folder
