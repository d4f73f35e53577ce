from collections import Counter

import numpy as np
import pytest
import torch

from engine.learning.parts import Listener, decoded
from engine.learning.toy_data import write_dataset, write_real_frames
from sim2real_endo.datasets.sources import open_frames
from sim2real_endo.learning.data import pool as pool_module
from sim2real_endo.learning.data.feed import Feed
from sim2real_endo.learning.data.pool import Pool
from sim2real_endo.learning.data.sources import Portion
from sim2real_endo.learning.data.split import split_for_validation
from sim2real_endo.learning.device import Device
from sim2real_endo.learning.team import Team

CPU = Device("cpu")


def portion(folder, count, **settings):
    return Portion(open_frames(write_dataset(folder, count, size=16, **settings)), range(count))


def cases(portions):
    return Counter(group for part in portions for group in part.groups)


def test_a_patient_is_on_one_side_of_the_split_even_in_several_datasets(tmp_path):
    sizes = [("a", 3), ("b", 20), ("a", 3), ("c", 20)]
    split = split_for_validation(
        [portion(tmp_path / str(n), size, case_id=case) for n, (case, size) in enumerate(sizes)]
    )
    assert (cases(split.training), cases(split.validation)) == ({"b": 20, "c": 20}, {"a": 6})


def test_one_colon_flown_there_and_back_holds_out_a_place_not_a_time(tmp_path):
    there = np.linspace(0, 1000, 30)
    distances = np.concatenate([there, there[::-1]])
    split = split_for_validation([portion(tmp_path / "sim", 60, distances_mm=distances)])
    training, validation = (distances[side[0].indices] for side in (split.training, split.validation))
    assert validation.min() - training.max() >= 50 and len(validation) == 6 and len(training) >= 48
    assert "only one colon" in split.description


def test_neither_a_colon_nor_a_laparoscopy_scene_is_held_out_whole(tmp_path):
    colon = portion(tmp_path / "colon", 20, case_id="colon", distances_mm=np.arange(20) * 50)
    split = split_for_validation([colon, portion(tmp_path / "scene", 20, case_id="scene")])
    assert set(cases(split.training)) == set(cases(split.validation)) == {"colon", "scene"}


def test_frames_that_a_dataset_lists_as_dropped_are_not_trained_on(tiny, tmp_path):
    sim = write_dataset(tmp_path / "sim", 10, size=48, dropped={0: "bright", 4: "dark"})
    _, data = decoded(tiny("depth", sim=sim, steps=100))
    assert len(data.pools["sim"]) + len(data.pools["validation"]) == 8


def test_a_short_run_decodes_only_what_it_can_use(tiny):
    _, data = decoded(tiny("depth", steps=2, batch_size=5))
    assert len(data.pools["sim"]) == len(data.pools["real"]) == 10


def test_labels_beside_real_frames_are_never_read(tiny, tmp_path):
    real = write_real_frames(tmp_path / "real", labels="masks")
    for path in (real / "masks").iterdir():
        path.write_bytes(b"not a picture")
    listener = Listener()
    _, data = decoded(tiny("instruments", real=real), listener)
    assert len(data.pools["real"]) == 16 and not any("Skipped" in note for note in listener.notes)


def test_decoded_depth_is_in_millimetres(tiny, toy_sim):
    _, data = decoded(tiny("depth", steps=100))
    label = data.pools["sim"].take([0], CPU)["label"][0, 0].float().numpy()
    np.testing.assert_allclose(label, open_frames(toy_sim).read(0).depth, rtol=1e-3)


def numbered_pool(count, folder):
    pool = Pool(count + 3, folder)
    for number in range(count):
        pool.append({"number": torch.tensor([[number, -number]])})
    return pool


def test_a_pool_too_large_for_memory_gives_the_same_rows_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(pool_module, "LARGEST_IN_MEMORY_BYTES", 10)
    assert numbered_pool(9, tmp_path).take([8, 2], CPU)["number"].tolist() == [[8, -8], [2, -2]]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("processes", "passes"), [(1, 2), (2, 1), (2, 3)])
def test_processes_and_passes_share_out_the_same_batches_and_an_epoch_has_each_frame_once(tmp_path, processes, passes):
    pools = {"sim": numbered_pool(12, tmp_path)}

    def drawn(processes, passes):
        feeds = [Feed(pools, 6, 0, CPU, Team(rank, processes)) for rank in range(processes)]
        batches = [batch for step in range(4) for feed in feeds for batch in feed.batches(step, passes)]
        return torch.cat([batch["sim"]["number"][:, 0] for batch in batches]).tolist()

    order = drawn(processes, passes)
    assert order == drawn(1, 1) and order[:12] != order[12:]
    assert sorted(order[:12]) == sorted(order[12:]) == list(range(12))
