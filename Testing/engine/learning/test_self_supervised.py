import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from engine.learning.flights import write_flight, write_video
from engine.learning.parts import Listener, decoded, make_stepper, same_weights
from engine.learning.test_step import HostCopies
from sim2real_endo.datasets.images import write_image
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.endoscope.lens import lens_from_dict
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.evaluation.depth_scores import score_depth
from sim2real_endo.learning.alignment import aligned
from sim2real_endo.learning.data.pairs import PLACE_STEPS, ideal_camera
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.tasks.base import unpack
from sim2real_endo.learning.tasks.self_supervised import pyramid
from sim2real_endo.learning.train import train
from sim2real_endo.learning.warping import follow, move, sample, smoothness_loss, view_losses

MATTE = {"lens": "fisheye", "vessels": 3, "residue": 2, "wetness": 0, "seed": 1}


@pytest.fixture
def by_motion(tiny, flight):
    return lambda **changes: tiny("depth", **{"method": "self-supervised", "sim": flight, "real": (), **changes})


class TruePairs:
    """Pairs of a flight in the ideal camera, with the simulator's depth and motion."""

    def __init__(self, dataset, firsts):
        self.frames = frames = open_frames(dataset)
        own, other = [*firsts, *np.add(firsts, 1)], [*np.add(firsts, 1), *firsts]
        places, reach = ideal_camera(lens_from_dict(frames.camera))
        self.places, self.reach = (part.repeat(len(own), 1, 1, 1) for part in (places / PLACE_STEPS, reach.float()))
        stacks = [np.dstack([one.rgb / 255, one.depth > 0, one.depth]) for one in frames.stream(own)]
        maps = sample(torch.tensor(np.array(stacks)).float().permute(0, 3, 1, 2), self.places)
        self.levels = pyramid(maps[:, :3], (maps[:, 3:4] > 0.999).float(), maps[:, 4:].clamp(min=0.01))
        steps = np.linalg.inv(frames.poses[other]) @ frames.poses[own]
        self.motion = torch.tensor(np.c_[Rotation.from_matrix(steps[:, :3, :3]).as_rotvec(), steps[:, :3, 3]]).float()


@pytest.fixture(scope="module")
def matte(tmp_path_factory):
    """A stained wall without highlights, so that what is seen stays where it is."""
    return write_flight(tmp_path_factory.mktemp("matte") / "frames", frames=80, stretch_mm=(40, 80), **MATTE)


@pytest.fixture(scope="module")
def pairs(matte):
    return TruePairs(matte, range(2, 78, 10))


def test_points_move_as_scipy_turns_them():
    points, motion = torch.randn(3, 3, 1, 1), torch.randn(3, 6) * torch.tensor([[0.0], [0.01], [1.0]])
    expected = Rotation.from_rotvec(motion[:, :3].numpy()).apply(points[..., 0, 0].numpy()) + motion[:, 3:].numpy()
    assert move(points, motion)[..., 0, 0].numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("lens", ["pinhole", "fisheye", "c3vd"])
def test_warping_with_true_depth_and_poses_gives_the_simulators_flow(tmp_path, lens):
    dataset = write_flight(tmp_path / "flight", frames=6, stretch_mm=(40, 45), lens=lens, height=64, flow=True)
    pairs = TruePairs(dataset, [1])
    _, valid, depth = pairs.levels[0]
    moved = sample(pairs.places, follow(depth, pairs.motion, pairs.reach)[0])
    flow = torch.tensor(pairs.frames.read_channel(1, "flow")).permute(2, 0, 1)[None]
    true_px = sample(flow, pairs.places[:1])[0]
    used = (valid[0, 0] > 0) & true_px.isfinite().all(0)
    error_px = ((moved - pairs.places)[0] * 32 - true_px).norm(dim=0)[used]
    assert true_px.norm(dim=0)[used].median() > 1.5 and error_px.median() < 0.03 and error_px.quantile(0.75) < 0.1


def test_both_losses_are_least_at_the_true_depth_and_motion(pairs):
    detail, valid, depth = pairs.levels[0]

    def losses(depth=depth, motion=pairs.motion):
        return np.array(view_losses(detail, valid, depth, motion, pairs.reach))

    assert losses()[1] < 0.015
    for wrong in (
        losses(motion=pairs.motion * 0),
        losses(motion=-pairs.motion),
        losses(depth=depth * 1.5),
        losses(depth=depth * 0 + depth[valid > 0].median()),
    ):
        assert (wrong > 1.2 * losses()).all()
    assert losses(depth * 3, pairs.motion * torch.tensor([1, 1, 1, 3, 3, 3])) == pytest.approx(losses(), rel=1e-3)


def test_smoothness_is_the_slope_of_log_depth_forgiven_at_edges():
    depth, flat = torch.exp(0.1 * torch.arange(8.0)).expand(1, 1, 8, 8), torch.ones(1, 1, 8, 8)
    assert smoothness_loss(flat, flat, 7 * depth) == pytest.approx(0.1)
    assert smoothness_loss((torch.arange(8.0) % 2).expand(1, 3, 8, 8), flat, depth) == pytest.approx(0.1 / np.e)


def test_alignment_finds_the_true_motion_from_rest(pairs):
    error = aligned(pairs.motion * 0, pairs.levels[::-1], pairs.reach) - pairs.motion
    for part in (slice(3), slice(3, 6)):
        assert (error[:, part].norm(dim=1) / pairs.motion[:, part].norm(dim=1)).median() < 0.25


def test_it_learns_depth_from_frames_that_have_no_labels(by_motion, matte, tmp_path):
    shutil.copytree(matte / "rgb", tmp_path / "frames")
    options = by_motion(sim=(), real=tmp_path / "frames", calibration=matte / "manifest.json", steps=80)
    assert "abs_rel" not in train(options)["validation"]
    model, unseen = (
        load_model(options.out, "cpu"),
        write_flight(tmp_path / "unseen", frames=8, stretch_mm=(100, 140), **MATTE),
    )
    learnt, flat = [], []
    for frame in open_frames(unseen).stream():
        for errors, depth in ((learnt, model.predict([frame.rgb], frame.lens)[0]), (flat, np.ones_like(frame.depth))):
            errors.append(score_depth(depth, frame.depth, ["median-scaled"])["abs_rel median-scaled"])
    assert np.mean(learnt) < 0.7 * np.mean(flat)


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_stopped_run_ends_with_the_same_weights(by_motion, preset):
    whole, stopped = (by_motion(preset=preset, steps=5) for _ in range(2))
    assert "abs_rel" in train(whole)["validation"]
    with pytest.raises(Stopped):
        train(stopped, Listener(stop_after=2))
    assert not same_weights(whole.out, stopped.out)
    train(stopped)
    assert same_weights(whole.out, stopped.out)


@pytest.mark.parametrize("preset", ["quick", "paper"])
def test_a_step_neither_reads_values_on_the_host_nor_copies_from_it(by_motion, preset):
    stepper, feed = make_stepper(by_motion(preset=preset), Device("meta"))
    stepper.step(0)
    with HostCopies() as copies:
        stepper._backward()
        stepper._update()
    assert copies.found == [] and "label" not in next(feed.batches(0))["sim"]


def test_a_video_needs_its_lens_and_keeps_it(by_motion, flight, tmp_path):
    video, lens = write_video(tmp_path / "case.webm", flight), tmp_path / "lens.json"
    with pytest.raises(UserError, match="Give --calibration"):
        train(by_motion(sim=(), real=video))
    camera, options = open_frames(flight).camera, by_motion(sim=(), real=video, calibration=lens)
    lens.write_text(json.dumps(camera))
    with pytest.raises(Stopped):
        train(options, Listener(stop_after=1))
    lens.write_text(json.dumps(camera | {"fx": 30, "fy": 30}))
    with pytest.raises(UserError, match="--calibration changed"):
        train(options)
    lens.write_text(json.dumps(camera | {"width": 80}))
    with pytest.raises(UserError, match="another shape"):
        train(replace(options, out=tmp_path / "run"))


def test_pairs_never_span_a_cut_and_unrelated_frames_are_refused(by_motion, flight, toy_sim, tmp_path):
    (tmp_path / "cut").mkdir()
    for frame in open_frames(flight).stream(range(12)):
        write_image(tmp_path / "cut" / f"{frame.index}.png", frame.rgb if frame.index < 6 else frame.rgb[::-1, ::-1])
    real = {"sim": (), "calibration": flight / "manifest.json", "validation": flight}
    assert len(decoded(by_motion(real=tmp_path / "cut", **real))[1].pools["sim"]) == 10
    stills = write_flight(tmp_path / "stills", frames=12, path="scattered")
    with pytest.raises(UserError, match="follow one another"):
        train(by_motion(real=shutil.copytree(stills / "rgb", tmp_path / "pictures"), **real))
    with pytest.raises(UserError, match="--path flight"):
        train(by_motion(sim=toy_sim))


def test_it_learns_from_a_flight_that_it_first_translates(by_motion, toy_real):
    options = by_motion(real=toy_real, translate_first=True, steps=3)
    assert train(options)["method"] == "self-supervised"
    assert load_model(options.out, "cpu").metadata["data"]["sim"] == [
        open_frames(options.out / "translated" / "sim-1").fingerprint()
    ]


def test_a_scale_that_has_wandered_comes_back_before_it_meets_the_networks_limit(by_motion):
    stepper, feed = make_stepper(by_motion(steps=30))
    network, images = stepper.task.student, unpack(next(feed.batches(0))["sim"])[:, :3]
    network.head.last.bias.data -= 4
    for step in range(30):
        stepper.step(step)
    assert 5 < network(images).median() < 180
