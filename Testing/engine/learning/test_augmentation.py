import cv2
import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import color, exposure

from engine.learning.parts import make_stepper
from engine.learning.toy_data import SIMULATED_TISSUE, draw_frame
from sim2real_endo.learning.augmentation import corruption, framing, intensity
from sim2real_endo.learning.augmentation.chance import one_of
from sim2real_endo.learning.augmentation.perturbation import CORRUPTION, INTENSITY, vary_tone

RGB = draw_frame(np.random.default_rng(1), 128, SIMULATED_TISSUE)[0]


def apply(change, *strengths, rgb=RGB):
    """In levels of 255. The frame is second in its batch, so that a mix-up between frames shows."""
    image = torch.from_numpy(rgb).permute(2, 0, 1) / 255
    values = [torch.tensor([strength / 2, strength]).view(2, 1, 1, 1) for strength in strengths]
    return change(torch.stack([torch.rand_like(image), image]), *values)[1].clamp(0, 1).permute(1, 2, 0).numpy() * 255


def hsv_shifted(rgb):
    hue, saturation, value = np.moveaxis(color.rgb2hsv(rgb), 2, 0)
    return color.hsv2rgb(np.dstack([(hue + 0.3) % 1, (saturation - 0.1).clip(0, 1), (value + 0.05).clip(0, 1)])) * 255


@pytest.mark.parametrize(
    ("change", "strengths", "oracle"),
    [
        (intensity.brightness_contrast, (0.2, 1.1), lambda rgb: cv2.convertScaleAbs(rgb, alpha=1.1, beta=51)),
        (intensity.posterize, (4,), lambda rgb: ImageOps.posterize(Image.fromarray(rgb), 4)),
        (intensity.solarize, (0.5,), lambda rgb: ImageOps.solarize(Image.fromarray(rgb), 128)),
        (intensity.gamma, (1.4,), lambda rgb: exposure.adjust_gamma(rgb / 255, 1.4) * 255),
        (intensity.shift_hsv, (0.3, -0.1, 0.05), hsv_shifted),
        (intensity.equalize, (), lambda rgb: np.dstack([cv2.equalizeHist(plane) for plane in cv2.split(rgb)])),
        (
            corruption.motion_blur,
            (5, 0),
            lambda rgb: ndimage.uniform_filter1d(rgb.astype(float), 5, axis=1, mode="mirror"),
        ),
        (
            corruption.emboss,
            (1,),
            lambda rgb: cv2.filter2D(rgb, -1, np.float32([[-2, -1, 0], [-1, 1, 1], [0, 1, 2]])),
        ),
    ],
)
def test_perturbations_agree_with_other_libraries(change, strengths, oracle):
    noise = np.random.default_rng(0).integers(1, 256, RGB.shape, np.uint8)
    for rgb in (RGB, noise):
        assert np.abs(apply(change, *strengths, rgb=rgb) - np.asarray(oracle(rgb))).max() < 0.51


@pytest.mark.parametrize("side", [256, 252])
def test_clahe_agrees_with_opencv(side):
    grey = cv2.resize(RGB[..., 0], (side, side))
    expected = cv2.createCLAHE(3, (8, 8)).apply(grey).astype(float)
    ours = apply(intensity.clahe, 3, rgb=np.dstack([grey] * 3))[..., 0]
    # OpenCV shares out the clipped counts in whole numbers, from the dark end.
    assert np.abs(ours - expected).mean() < 0.15 * np.abs(grey - expected).mean()


@pytest.mark.parametrize("quality", [20, 70])
def test_jpeg_loses_what_libjpeg_loses(quality):
    rgb = cv2.add(RGB[:120, :120], np.random.default_rng(0).integers(0, 40, (120, 120, 3), np.uint8))
    encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    expected = cv2.imdecode(encoded, cv2.IMREAD_COLOR)[..., ::-1].astype(float)
    assert np.abs(apply(corruption.jpeg, quality, rgb=rgb) - expected).mean() < 0.4 * np.abs(rgb - expected).mean()


def test_noise_dropout_and_fog_have_the_stated_strength():
    grey = torch.full((200, 3, 32, 32), 0.35)
    strength = torch.tensor(0.2)
    assert float(corruption.gaussian_noise(grey, strength).std()) == pytest.approx(0.2, rel=0.01)
    assert float((corruption.drop_pixels(grey, strength) == 0).all(1).float().mean()) == pytest.approx(0.2, rel=0.02)
    assert float(corruption.fog(grey, strength).mean()) == pytest.approx(0.8 * 0.35 + 0.2 * 0.85, rel=0.01)


def test_all_thirteen_perturbations_change_every_frame():
    images = (torch.from_numpy(RGB).permute(2, 0, 1) / 255 * 1.5).clamp(max=1).expand(3, -1, -1, -1)
    assert (len(INTENSITY), len(CORRUPTION)) == (7, 6)
    for change in (*INTENSITY, *CORRUPTION):
        assert ((change(images) - images).abs().amax((1, 2, 3)) > 1e-3).all()


def test_each_frame_keeps_its_place_and_gets_each_change_equally_often():
    images = torch.arange(5.0).view(5, 1, 1, 1) / 100
    changes = [lambda hand, tenths=tenths: hand + tenths / 10 for tenths in range(3)]
    added = torch.stack([(one_of(changes, images) - images).flatten() * 10 for _ in range(900)])
    assert torch.allclose(added, added.round(), atol=1e-4)
    for tenths in range(3):
        assert (((added.round() == tenths).sum(0) - 300).abs() < 50).all()


@pytest.mark.parametrize("change", [framing.flip, framing.turn, framing.reframe])
def test_labels_move_with_their_frames_and_are_never_blended(change):
    label = torch.kron(torch.randint(2, (16, 1, 4, 4)).float(), torch.ones(16, 16))
    moved = change(label.repeat(1, 4, 1, 1))
    assert set(moved[:, 3].unique().tolist()) == {0, 1}
    assert (moved[:, 0].round() != moved[:, 3]).float().mean() < 0.005
    assert (moved[:, 3:] != label).float().mean() > 0.2


def test_depth_views_keep_each_pixel_as_far_from_the_axis_as_it_was(tiny):
    stepper, feed = make_stepper(tiny("depth", real=()))
    batch = next(feed.batches(0))
    across = torch.linspace(-1, 1, batch["sim"]["label"].shape[-1]) ** 2
    batch["sim"]["label"][:] = 10 + across + across[:, None]
    torch.testing.assert_close(stepper.task.views(batch)["sim"]["label"], batch["sim"]["label"].float())


def test_a_change_of_tone_lifts_shadows_and_keeps_hue():
    torch.manual_seed(0)
    images = (torch.linspace(0.05, 0.6, 64) * torch.tensor([1, 0.6, 0.5]).view(3, 1, 1)).expand(40, 3, 64, 64)
    gain = vary_tone(images) / images
    torch.testing.assert_close(gain[:, 0], gain[:, 2])
    assert (gain[..., 0] >= gain[..., -1]).all() and 10 < (gain[:, 0, 0, 0] > 1.01).sum() < 30


def test_the_papers_border_is_a_circle_that_varies():
    inside = framing.round_border(torch.zeros(100, 1, 64, 64))[:, 0]
    shares = inside.float().mean((1, 2))
    assert float(shares.min()) == pytest.approx(np.pi * 0.9**2 / 4, abs=0.03)
    assert shares.max() > 0.98 and inside[:, 16:48, 16:48].all()
