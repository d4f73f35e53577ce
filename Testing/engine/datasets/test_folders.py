import random
import struct
import unicodedata
import zlib

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from engine.datasets.recordings import UNTOUCHED, Notes, number_on, numbered
from engine.datasets.screens import tissue
from sim2real_endo.datasets import limits
from sim2real_endo.datasets.images import read_rgb, write_image
from sim2real_endo.datasets.listing import group_keys, pair_files
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions

RGB = tissue(48, 32, 0)
TOOL = np.zeros((32, 48), bool)
TOOL[8:24, 16:40] = True

LAYOUTS = [
    ("{case}/images/{n}.JPG", "{case}/masks/{n:04d}.png"),
    ("Images/{case}/shot {n}.png", "Ground Truth/{case}/Shot {n}.PNG"),
    ("{case}/Raw/img_{n:02d}_raw.png", "{case}/Masks/img_{n:02d}_class.png"),
    ("{case}/left_frames/frame{n:03d}.png", "{case}/ground_truth/Left_Grasper_labels/frame{n:03d}.png"),
    ("{case}/{n}/raw.png", "{case}/{n}/instrument_instances.png"),
    ("{case}/{n}.tif", "{case}/{n}_mask.tif"),
]
CASES = st.sets(st.sampled_from(["OP1", "OP2", "OP10", "Müller é", "病例 3", "a.b"]), min_size=1)


@given(st.sampled_from(LAYOUTS), CASES, st.sets(st.integers(0, 1200), min_size=2, max_size=12), st.integers())
def test_each_frame_gets_its_own_mask_or_none_in_numeric_order(layout, cases, numbers, seed):
    chance = random.Random(seed)
    truth = {}
    for case in cases:
        for n in sorted(numbers):
            # macOS stores accents apart from their letters.
            mask = unicodedata.normalize("NFD", layout[1].format(case=case, n=n))
            truth[layout[0].format(case=case, n=n)] = (mask,) if chance.random() < 0.8 else (), case, n
    stray = layout[1].format(case="none", n=5000)
    paths = [*truth, *(mask for masks, _, _ in truth.values() for mask in masks), stray]
    chance.shuffle(paths)
    entries, orphans = pair_files(paths)
    assert {entry.image: entry.masks for entry in entries} == {image: masks for image, (masks, _, _) in truth.items()}
    assert orphans == [stray]
    assert len({entry.name for entry in entries}) == len(truth)
    for case in cases:
        assert [truth[entry.image][2] for entry in entries if truth[entry.image][1] == case] == sorted(numbers)
    groups = group_keys(entries, "auto")
    assert (
        len(set(groups))
        == len({(key, truth[e.image][1]) for key, e in zip(groups, entries, strict=True)})
        == len(cases)
    )


@given(st.sets(st.from_regex(r"(images/|raw/)?[aA]0?1(\.png)?\.(png|jpg|PNG)", fullmatch=True), min_size=1))
def test_names_never_collide_on_any_file_system(paths):
    entries, _ = pair_files(paths)
    assert len({entry.name.casefold() for entry in entries}) == len(paths)


def test_frames_that_are_merely_named_like_labels_stay_frames():
    entries, _ = pair_files(["instrument_1.png", "flow 2.png", "seg_3.png", "frame_4.png"])
    assert len(entries) == 4


def test_only_a_mask_folder_has_label_folders_and_a_frame_folder_may_hold_labels():
    entries, _ = pair_files(["without labels/1.png", "frames/2.png", "frames/2_mask.png"])
    assert [(entry.name, entry.masks) for entry in entries] == [("2", ("frames/2_mask.png",)), ("without labels/1", ())]


def test_clutter_is_passed_over_and_a_corrupt_frame_is_named(tmp_path):
    folder = tmp_path / "内視鏡 frames"
    for number in (1, 2, 10, 11):
        write_image(folder / f"f{number}.PNG", numbered(number))
    for name in ("Thumbs.db", "._f1.PNG", "notes.txt", ".DS_Store"):
        (folder / name).write_bytes(b"clutter")
    write_image(folder / "f3.jpg", numbered(3))
    (folder / "f3.jpg").write_bytes((folder / "f3.jpg").read_bytes()[:-150])
    (folder / "f4.png").touch()
    notes = Notes()
    frames = open_frames(folder, UNTOUCHED, notes)
    assert [number_on(frame.rgb) for frame in frames.stream()] == [1, 2, 10, 11]
    assert list(frames.skipped) == ["f3", "f4"]
    assert "f3.jpg" in notes.text


def test_nothing_usable_is_an_error(tmp_path):
    with pytest.raises(UserError, match="no frames"):
        open_frames(tmp_path)
    (tmp_path / "a.png").touch()
    with pytest.raises(UserError, match=r"a\.png"):
        list(open_frames(tmp_path).stream())


def turned(path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(RGB)).save(path, exif=exif)


SAVERS = {
    "rgba.png": lambda path: Image.fromarray(RGB).convert("RGBA").save(path),
    "plain.BMP": lambda path: Image.fromarray(RGB).save(path),
    "lzw.tif": lambda path: Image.fromarray(RGB).save(path, compression="tiff_lzw"),
    "deep.png": lambda path: cv2.imwrite(str(path), RGB[..., ::-1] * np.uint16(257)),
    "deep.tiff": lambda path: tifffile.imwrite(path, RGB * np.uint16(257)),
    "planes.tif": lambda path: tifffile.imwrite(path, RGB.transpose(2, 0, 1), photometric="rgb", planarconfig=2),
    "tagged grey.tif": lambda path: tifffile.imwrite(path, RGB, photometric="minisblack", planarconfig=1),
    "really png.jpg": lambda path: Image.fromarray(RGB).save(path, "PNG"),
    "turned.png": turned,
}


@pytest.mark.parametrize("name", SAVERS)
def test_every_way_of_saving_a_frame_gives_the_same_pixels(tmp_path, name):
    SAVERS[name](tmp_path / name)
    assert np.array_equal(open_frames(tmp_path).read(0).rgb, RGB)


@pytest.mark.parametrize("white", [255, 1023, 4095])
def test_fewer_bits_in_a_16_bit_file_are_not_taken_for_darkness(tmp_path, white):
    tifffile.imwrite(tmp_path / "a.tif", np.rint(RGB / 255 * white).astype(np.uint16))
    assert np.array_equal(read_rgb(tmp_path / "a.tif"), RGB)


def test_grey_frames_become_rgb(tmp_path):
    Image.fromarray(RGB[..., 0]).convert("LA").save(tmp_path / "a.png")
    assert np.array_equal(read_rgb(tmp_path / "a.png"), RGB[..., [0, 0, 0]])


def with_palette(indices, colours):
    image = Image.fromarray(indices.astype(np.uint8))
    image.putpalette(colours)
    return image


MASKS = {
    "0 and 1": Image.fromarray(TOOL.astype(np.uint8)),
    "one bit": Image.fromarray(TOOL),
    "16 bits": Image.fromarray(TOOL.astype(np.uint16)),
    "classes": Image.fromarray((TOOL * np.where(np.arange(48) > 30, 70, 160)).astype(np.uint8)),
    "blue": Image.fromarray(TOOL[..., None] * np.uint8([0, 0, 1])),
    "opaque": Image.fromarray(TOOL).convert("RGBA"),
    "black on a clear layer": Image.fromarray(TOOL[..., None] * np.uint8([0, 0, 0, 255])),
    "red on a clear white layer": Image.fromarray(
        np.where(TOOL[..., None], [255, 0, 0, 255], [255, 255, 255, 0]).astype(np.uint8)
    ),
    "palette with a purple background": with_palette(TOOL, [68, 1, 84, 250, 230, 30]),
    "palette with black second": with_palette(~TOOL, [255, 255, 255, 0, 0, 0]),
}


@pytest.mark.parametrize("kind", [*MASKS, "jpeg"])
def test_every_way_of_saving_a_mask_gives_the_same_mask(tmp_path, kind):
    write_image(tmp_path / "images/a.png", RGB)
    (tmp_path / "masks").mkdir()
    MASKS.get(kind, Image.fromarray(TOOL).convert("RGB")).save(
        tmp_path / ("masks/a.png" if kind in MASKS else "masks/a.jpg")
    )
    frames = open_frames(tmp_path)
    assert len(frames) == 1
    assert np.array_equal(frames.read(0).mask, TOOL)


def test_masks_with_no_zero_need_their_values_named(tmp_path):
    write_image(tmp_path / "images/a.png", RGB)
    write_image(tmp_path / "masks/a.png", np.where(TOOL, 31, 50).astype(np.uint8))
    with pytest.raises(UserError, match="--mask-values"):
        list(open_frames(tmp_path).stream())
    assert np.array_equal(open_frames(tmp_path, FrameOptions(mask_values=(31,))).read(0).mask, TOOL)


def test_a_frame_without_a_fitting_mask_is_named_unless_labels_are_not_wanted(tmp_path):
    for name in "abc":
        write_image(tmp_path / f"images/{name}.png", RGB)
    write_image(tmp_path / "masks/a.png", TOOL)
    write_image(tmp_path / "masks/c.png", TOOL[:20])
    notes = Notes()
    frames = open_frames(tmp_path, progress=notes)
    assert [frame.name for frame in frames.stream(labels=False)] == ["a", "b", "c"]
    assert [frame.name for frame in frames.stream()] == ["a"]
    assert "b.png has no mask" in notes.text
    assert "c.png is 48 x 20" in notes.text


def test_a_mask_that_fits_two_frames_is_refused(tmp_path):
    for name in ("images/1.png", "images/01.png", "masks/001.png"):
        write_image(tmp_path / name, RGB)
    with pytest.raises(UserError, match="not clear"):
        list(open_frames(tmp_path).stream())


def test_robust_mis_frames_without_a_mask_show_no_tool(tmp_path):
    write_image(tmp_path / "Rectal resection/1/1500/raw.png", RGB)
    write_image(tmp_path / "Rectal resection/1/3000/raw.png", RGB)
    write_image(tmp_path / "Rectal resection/1/3000/instrument_instances.png", TOOL.astype(np.uint8))
    assert [frame.mask.sum() for frame in open_frames(tmp_path).stream()] == [0, TOOL.sum()]


def test_endovis_2017_joins_the_instruments_and_leaves_out_the_right_eye_and_probes(tmp_path):
    for name in ("left_frames", "right_frames"):
        write_image(tmp_path / name / "frame000.png", RGB)
    left = np.arange(48) < 30
    for name, mask in {"Left_Prograsp_Forceps": TOOL & left, "Vessel_Sealer": TOOL & ~left, "Other": ~TOOL}.items():
        write_image(tmp_path / f"ground_truth/{name}_labels/frame000.png", mask * np.uint8(10))
    (frame,) = open_frames(tmp_path).stream()
    assert np.array_equal(frame.mask, TOOL)


def test_depth_is_refused_until_its_meaning_is_given(tmp_path):
    write_image(tmp_path / "images/a.png", RGB)
    write_image(tmp_path / "depth/a.png", np.tile(np.uint16([0, 100, 65535]), (32, 16)))

    def depth(**options):
        return next(open_frames(tmp_path, FrameOptions(**options)).stream()).depth[0, :3].tolist()

    with pytest.raises(UserError, match="--depth-unit-mm"):
        depth()
    assert open_frames(tmp_path).read(0, labels=False).depth is None
    assert depth(depth_unit_mm=0.5, depth_ignore_from=65535) == [0, 50, 0]
    assert depth(depth_kind="relative") == [0, 100, 65535]
    assert depth(depth_kind="affine", depth_ignore_from=250) == [1, 101, 0]


def test_limits_are_refused_from_the_header_or_the_listing(tmp_path, monkeypatch):
    write_image(tmp_path / "a.png", RGB)
    write_image(tmp_path / "b.png", RGB)
    content = bytearray((tmp_path / "a.png").read_bytes())
    content[16:24] = struct.pack(">II", 60000, 60000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "a.png").write_bytes(content)
    with pytest.raises(UserError, match=r"a\.png is 60,000 x 60,000"):
        list(open_frames(tmp_path).stream())
    monkeypatch.setattr(limits, "MAX_FRAMES", 1)
    with pytest.raises(UserError, match="more than 1 frames"):
        open_frames(tmp_path)


@pytest.mark.parametrize(
    ("name", "count", "groups"),
    [
        ("instruments/endovis15/train", 80, 2),
        ("instruments/robustmis", 676, 4),
        ("colonoscopy/cvc_clinicdb", 612, 29),
        ("colonoscopy/clip.mp4", 53, 1),
        ("native/endovis15", 2, 2),
    ],
)
def test_real_sets_have_their_published_frames_and_groups(real_data, name, count, groups):
    frames = open_frames(real_data / name)
    assert (len(frames), len(set(frames.groups))) == (count, groups)


def test_native_depth_has_its_published_unit(real_data):
    stored = tifffile.imread(real_data / "native/c3vd/trans_t1_a/0001_depth.tiff")
    depth = open_frames(real_data / "native/c3vd").read(0).depth
    np.testing.assert_allclose(depth, stored / 65535 * 100 * (stored < 65535), rtol=1e-6)
    simcol = open_frames(real_data / "native/simcol3d")
    stored = np.asarray(Image.open(real_data / "native/simcol3d/Frames_S1/Depth_0000.png"))
    np.testing.assert_allclose(simcol.read(0).depth, stored / 65280 * 200, rtol=1e-6)
    assert [simcol.camera[name] for name in ("fx", "fy", "cx", "cy")] == pytest.approx(
        [227.6, 227.6, 237, 237], abs=0.01
    )


def test_cvc_clinicdbs_own_tiff_is_in_colour(real_data):
    red, green, blue = open_frames(real_data / "native/cvc_clinicdb").read(0).rgb.mean(axis=(0, 1))
    assert red > 1.2 * green > 1.4 * blue
