from fractions import Fraction

import av
import numpy as np
import pytest

from engine.datasets.recordings import UNTOUCHED, Notes, number_on, numbered, record
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.errors import UserError
from sim2real_endo.options.frames import FrameOptions

COUNT = 90
UNEVEN = np.cumsum([0, *np.random.default_rng(0).integers(1, 6, COUNT - 1)])
REORDERED = {"bf": "2"}
OPEN_GOP = {"x264-params": "open-gop=1:scenecut=0:b-adapt=0", "bf": "3"}
KINDS = {
    "plain.MP4": ("libx264", None, OPEN_GOP),
    "uneven.mp4": ("libx264", UNEVEN, REORDERED),
    "uneven.mkv": ("libx264", UNEVEN, OPEN_GOP),
    "uneven.mov": ("mpeg4", UNEVEN, REORDERED),
    "uneven.avi": ("mpeg4", UNEVEN, None),
    "reordered.avi": ("mpeg4", None, REORDERED),
    "h264.avi": ("libx264", None, REORDERED),
    "stills.avi": ("mjpeg", None, None),
    "dvd.mpg": ("mpeg2video", None, REORDERED),
    "camcorder.mts": ("libx264", None, {**OPEN_GOP, "flags": "+ildct+ilme"}),
    "запись 1.wmv": ("wmv2", UNEVEN, None),
}


def pictures(count=COUNT):
    return map(numbered, range(count))


@pytest.mark.parametrize("name", KINDS)
def test_every_frame_is_the_one_asked_for(tmp_path, name):
    with open_frames(record(tmp_path / name, pictures(), *KINDS[name]), UNTOUCHED) as frames:
        assert [number_on(frame.rgb) for frame in frames.stream()] == list(range(COUNT))
        for index in np.random.default_rng(1).permutation(COUNT):
            assert number_on(frames.read(index).rgb) == index
        ticks = np.arange(COUNT) if KINDS[name][1] is None else UNEVEN
        assert frames.times_s == pytest.approx(ticks / 25, abs=0.002)


def test_joined_recordings_whose_clock_restarts_and_whose_pictures_repeat(tmp_path):
    numbers = [*range(40), *[7] * 30, *range(20)]
    parts = [record(tmp_path / f"{at}.ts", map(numbered, numbers[at : at + 45]), "libx264") for at in (0, 45)]
    (tmp_path / "joined.mts").write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = open_frames(tmp_path / "joined.mts", UNTOUCHED)
    assert [number_on(frame.rgb) for frame in frames.stream()] == numbers
    for index in np.random.default_rng(1).permutation(90):
        assert number_on(frames.read(index).rgb) == numbers[index]


def test_a_recording_that_starts_between_keyframes_starts_where_a_player_does(tmp_path):
    content = record(tmp_path / "whole.ts", pictures(), "libx264", options=OPEN_GOP).read_bytes()
    (tmp_path / "late.mts").write_bytes(content[len(content) // 188 // 3 * 188 :])
    with av.open(str(tmp_path / "late.mts")) as container:
        played = [number_on(frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]
    frames = open_frames(tmp_path / "late.mts", UNTOUCHED)
    assert [number_on(frames.read(index).rgb) for index in reversed(range(len(frames)))] == played[::-1]


def test_wide_pixels_are_undistorted_for_the_network(tmp_path):
    frame = open_frames(record(tmp_path / "wide.mp4", pictures(3), aspect=Fraction(2)), UNTOUCHED).read(0)
    assert frame.rgb.shape == (64, 128, 3)
    assert frame.lens.square_mask(64).sum() == 64 * 16


def test_interlaced_frames_show_one_moment(tmp_path):
    combed = numbered(0b10101010)
    combed[1::2] = numbered(0b01010101)[1::2]
    path = record(tmp_path / "fields.mts", [combed] * 30, "libx264", options={"flags": "+ildct+ilme", "qp": "1"})
    rgb = open_frames(path, UNTOUCHED).read(1).rgb
    assert np.abs(rgb.astype(int) - numbered(0b10101010)).max() < 12


def test_a_turned_video_is_upright(tmp_path):
    path = record(tmp_path / "phone.mov", [np.ascontiguousarray(np.rot90(numbered(3), -1))] * 2, rotation=90)
    assert number_on(open_frames(path, UNTOUCHED).read(0).rgb) == 3


@pytest.mark.parametrize("name", ["cut.mkv", "cut.avi", "cut.mp4", "cut.wmv"])
def test_a_truncated_video_is_named_and_can_be_salvaged(tmp_path, name):
    codec, index_first = "wmv2" if name.endswith("wmv") else "mpeg4", {"movflags": "faststart"}
    path = record(tmp_path / name, pictures(), codec, container_options=index_first)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(UserError, match=f"{name} is truncated"):
        open_frames(path)
    notes = Notes()
    left = [number_on(f.rgb) for f in open_frames(path, FrameOptions(salvage=True, find_lens=False), notes).stream()]
    assert 20 < len(left) < COUNT
    assert left[:-1] == list(range(len(left) - 1))
    assert name in notes.text


@pytest.mark.parametrize("content", [b"", b"notes" * 99, b"ffconcat version 1.0\nfile other.mp4\n"])
def test_what_is_no_video_is_named(tmp_path, content):
    record(tmp_path / "other.mp4", pictures(3))
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(UserError, match=r"bad\.mp4"):
        open_frames(tmp_path / "bad.mp4")


def test_a_damaged_frame_is_skipped_and_the_others_keep_their_numbers(tmp_path):
    path = record(tmp_path / "damaged.mov", pictures(), "mjpeg")
    with av.open(str(path)) as container:
        start, size = [(packet.pos, packet.size) for packet in container.demux()][40]
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(size))
    notes = Notes()
    found = {frame.index: number_on(frame.rgb) for frame in open_frames(path, UNTOUCHED, notes).stream()}
    assert found == {index: index for index in range(COUNT) if index != 40}
    assert "Frame 40" in notes.text


def test_a_folder_of_videos_has_a_group_for_each(tmp_path):
    record(tmp_path / "case 10.mp4", map(numbered, (7, 8)))
    record(tmp_path / "case 2.mp4", map(numbered, (1, 2, 3)))
    frames = open_frames(tmp_path, UNTOUCHED)
    assert [number_on(frame.rgb) for frame in frames.stream()] == [1, 2, 3, 7, 8]
    assert frames.read(3).name == "case 10/000000"
    assert [frames.groups.count(group) for group in dict.fromkeys(frames.groups)] == [3, 2]


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("colour", [False, True])
def test_sequences_that_slicer_itself_saves(tmp_path, compressed, colour):
    slicer = pytest.importorskip("slicer")
    import vtk
    from vtk.util.numpy_support import numpy_to_vtk

    scene = slicer.vtkMRMLScene()
    sequence = scene.AddNewNodeByClass("vtkMRMLSequenceNode")
    for number in range(5):
        image = vtk.vtkImageData()
        image.SetDimensions(128, 64, 1)
        image.GetPointData().SetScalars(numpy_to_vtk(numbered(number).reshape(-1, 3)[:, : 3 if colour else 1], True))
        volume = slicer.vtkMRMLVectorVolumeNode() if colour else slicer.vtkMRMLScalarVolumeNode()
        volume.SetAndObserveImageData(image)
        sequence.SetDataNodeAtValue(volume, str(10 + number / 20))
    storage = scene.AddNewNodeByClass("vtkMRMLVolumeSequenceStorageNode")
    storage.SetFileName(str(tmp_path / "clip.seq.nrrd"))
    storage.SetUseCompression(compressed)
    assert storage.WriteData(sequence)
    with open_frames(tmp_path / "clip.seq.nrrd", UNTOUCHED) as frames:
        assert np.array_equal([frame.rgb for frame in frames.stream()], list(pictures(5)))
        assert frames.fps == pytest.approx(20)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_plus_recording_is_read_and_a_truncated_one_named(tmp_path, compressed):
    import SimpleITK as sitk

    image = sitk.GetImageFromArray(np.array(list(pictures(5))), isVector=True)
    for number in range(5):
        image.SetMetaData(f"Seq_Frame{number:04d}_Timestamp", str(number / 10))
    path = tmp_path / "clip.igs.mha"
    sitk.WriteImage(image, path, compressed)
    with open_frames(path, UNTOUCHED) as frames:
        assert np.array_equal(frames.read(3).rgb, numbered(3))
        assert frames.fps == pytest.approx(10)
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(UserError, match="truncated"):
        open_frames(path).read(0)


def test_a_volume_is_no_sequence(tmp_path):
    import SimpleITK as sitk

    sitk.WriteImage(sitk.Image(8, 8, 8, sitk.sitkUInt8), tmp_path / "ct.nrrd")
    with pytest.raises(UserError, match="not a sequence"):
        open_frames(tmp_path / "ct.nrrd")
