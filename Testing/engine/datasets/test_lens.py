import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.datasets.recordings import record
from engine.datasets.screens import SCREENS, WIDE, Screen, disc, octagon, tissue
from sim2real_endo.datasets.images import read_rgb, write_image
from sim2real_endo.datasets.lens import LensArea, box_slices
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


@st.composite
def lenses(draw):
    left, top, right, bottom = (draw(st.integers(0, 60)) for _ in range(4))
    width, height = draw(st.integers(100, 700)), draw(st.integers(100, 700))
    mask = octagon((top + height + bottom, left + width + right), left, top, width, height, draw(st.integers(0, 40)))
    return LensArea.around(mask, draw(st.sampled_from([1, 0.9, 16 / 15, 4 / 3])))


def coordinates(lens):
    return np.dstack(np.meshgrid(*map(np.arange, lens.mask.shape[::-1]), 0)).astype(np.float32)


@given(lenses(), st.integers(64, 300))
def test_the_crop_and_its_inverse_return_each_pixel_to_its_place(lens, size):
    places = coordinates(lens)
    error = np.abs(lens.from_square(lens.to_square(places, size)) - places).max(axis=2)
    step = max(1, *np.divide(lens.box[2:], lens.place_in_square(size)[2:]))
    assert np.median(error[lens.mask]) < 0.1 * step
    assert error[lens.mask].max() < 3 * step


@given(lenses(), st.integers(64, 300))
def test_what_a_network_says_outside_the_lens_never_comes_back(lens, size):
    square = np.where(lens.square_mask(size), 5, 1000).astype(np.float32)
    assert np.abs(lens.from_square(square) - 5 * lens.mask).max() < 1e-3


@given(lenses(), st.integers(64, 300))
def test_the_square_keeps_the_aspect_ratio_and_its_camera_the_rays(lens, size):
    place = lens.place_in_square(size)
    assert max(place[2:]) == size
    assert place[2] / place[3] == pytest.approx(lens.box[2] * lens.pixel_aspect / lens.box[3], rel=0.6 / min(place[2:]))
    camera = lens.square_camera({"fx": 200, "fy": 300, "cx": 40, "cy": 50}, size)
    x, y, _ = lens.to_square(coordinates(lens), size)[size // 2, size // 2]
    assert (size // 2 - camera["cx"]) / camera["fx"] == pytest.approx((x - 40) / 200, abs=0.002)
    assert (size // 2 - camera["cy"]) / camera["fy"] == pytest.approx((y - 50) / 300, abs=0.002)


@pytest.mark.parametrize("name", SCREENS)
@pytest.mark.parametrize("scene", ["plain", "lumen at the rim", "lumen ahead", "black instrument across"])
def test_one_frame_is_enough_to_find_the_lens_without_text_or_insets(tmp_path, name, scene):
    screen = SCREENS[name]
    x, y, width, height = cv2.boundingRect(screen.lens.view(np.uint8))
    lumen = {
        "lumen at the rim": (x + 0.85 * width, y + 0.15 * height, 0.18 * height),
        "lumen ahead": (x + width / 2, y + height / 2, height / 4),
    }
    rgb = screen.show(len(scene), lumen.get(scene))
    if scene == "black instrument across":
        shaft = cv2.line(
            np.zeros_like(rgb[..., 0]), (x + width // 3, y), (x + width * 3 // 4, y + height), 1, height // 7
        )
        rgb[(shaft > 0) & screen.visible] = 0
    write_image(tmp_path / "screen.jpg", rgb)
    frame = open_frames(tmp_path / "screen.jpg").read(0)
    assert overlap(frame.lens.mask, screen.visible) > 0.97
    assert not frame.rgb[screen.text | screen.inset_mask].any()


def test_a_folder_of_mixed_screens_gives_each_its_own_lens(tmp_path):
    screens = list(SCREENS.values()) * 2
    for number, screen in enumerate(screens):
        write_image(tmp_path / f"{number}.jpg", screen.show(number))
    for frame, screen in zip(open_frames(tmp_path).stream(), screens, strict=True):
        assert overlap(frame.lens.mask, screen.visible) > 0.97
        assert not frame.rgb[screen.text].any()


def test_a_video_keeps_its_lens_through_darkness_follows_a_zoom_and_hides_menus(tmp_path):
    wide, zoomed = SCREENS["octagon beside a text column"], Screen(disc(WIDE, 600, 270, 200), text_at=(20, 60))
    menu = Screen(np.zeros(WIDE, bool), (30, 60, 160), (500, 200)).show()
    dark_half = wide.show(1, (900, 270, 230))
    pictures = [menu, *map(wide.show, range(9)), dark_half, *map(zoomed.show, range(7))]
    frames = list(open_frames(record(tmp_path / "case.mp4", pictures, options={"g": "2"})).stream())
    assert not frames[0].rgb.any()
    assert len({frame.lens.mask.tobytes() for frame in frames[1:11]}) == 1
    assert overlap(frames[10].lens.mask, wide.lens) > 0.98
    assert overlap(frames[-1].lens.mask, zoomed.lens) > 0.97


@pytest.mark.parametrize("shape", [(288, 360), (576, 720), (1080, 1920)])
@pytest.mark.parametrize("count", [1, 6])
def test_text_on_the_picture_is_painted_over_and_nothing_else(tmp_path, shape, count):
    screen = Screen(np.ones(shape, bool), text_at=(30, shape[0] // 4))
    for number in range(count):
        write_image(tmp_path / f"{number}.png", screen.show(number))
    far_from_text = cv2.distanceTransform((~screen.text).view(np.uint8), cv2.DIST_C, 3) > shape[0] / 20
    for frame in open_frames(tmp_path).stream():
        assert frame.rgb[screen.text][:, 1].max() < 160
        assert np.array_equal(frame.rgb[far_from_text], tissue(*shape[::-1], frame.index)[far_from_text])


def test_the_users_crop_is_used_as_given_or_refused(tmp_path):
    write_image(tmp_path / "a.png", tissue(200, 100, 0))
    frame = open_frames(tmp_path, FrameOptions(crop=(10, 20, 60, 50))).read(0)
    assert np.array_equal(np.argwhere(frame.rgb.any(axis=2))[[0, -1]], [[20, 10], [69, 69]])
    with pytest.raises(UserError, match="200 x 100"):
        list(open_frames(tmp_path, FrameOptions(crop=(150, 0, 60, 50))).stream())


def test_real_lens_areas_hold_the_labelled_instruments(real_data):
    frames = open_frames(real_data / "instruments/robustmis/train")
    counts = frames.map(lambda frame: ((frame.mask & frame.lens.mask).sum(), frame.mask.sum()), range(0, 514, 6))
    kept, labelled = np.sum(list(counts), axis=0)
    assert kept / labelled > 0.998


def test_real_highlights_are_seldom_taken_for_text(real_data):
    cleaned, plain = (
        open_frames(real_data / "instruments/robustmis/train", FrameOptions(erase_text=on)) for on in (True, False)
    )
    assert sum(not np.array_equal(cleaned.read(at).rgb, plain.read(at).rgb) for at in range(0, 500, 5)) <= 3


def test_endovis_2017_is_cropped_to_its_published_picture(real_data):
    frame = open_frames(real_data / "native/endovis17").read(0)
    assert frame.lens.box == pytest.approx((320, 28, 1280, 1024), abs=22)
    original = read_rgb(real_data / "native/endovis17/Images/frame000.png")
    assert (frame.rgb == original)[box_slices(frame.lens.box)].mean() > 0.98


def test_an_upright_instrument_and_a_level_fold_are_no_inset(tmp_path):
    screen = Screen(octagon(WIDE, 330, 10, 600, 520, 90))
    rgb = screen.show()
    rgb[150:220, 530:600] //= 3
    write_image(tmp_path / "frame.png", rgb)
    assert overlap(open_frames(tmp_path / "frame.png").read(0).lens.mask, screen.lens) > 0.97
