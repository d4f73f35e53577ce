import pytest
import torch
from safetensors.torch import save_file

from engine.learning.flights import write_flight
from engine.learning.toy_data import write_dataset, write_real_frames
from sim2real_endo.learning.train import train
from sim2real_endo.learning.weights import WEIGHTS
from sim2real_endo.options.train import TrainOptions


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Tiny networks gain nothing from more, and equal weights need an equal number, in workers too."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "1")
        yield
    torch.set_num_threads(threads)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def toy_sim(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("toy") / "sim", size=48)


@pytest.fixture(scope="session")
def toy_real(tmp_path_factory):
    return write_real_frames(tmp_path_factory.mktemp("toy") / "real")


@pytest.fixture(scope="session")
def tiny(toy_sim, toy_real, tmp_path_factory):
    """Makes the options of a run that takes about a second."""

    def options(task, **changes):
        settings = {"sim": toy_sim, "real": toy_real, "encoder": "small", "size": 48, "steps": 4, "batch_size": 4}
        out = tmp_path_factory.mktemp("tiny") / "run"
        return TrainOptions(**{"task": task, "out": out, "device": "cpu", "precision": "fp32", **settings, **changes})

    return options


@pytest.fixture(scope="module")
def trained(tiny, one_thread):
    """A briefly trained run folder for each task."""
    runs = {task: tiny(task) for task in ("translation", "depth", "instruments")}
    for options in runs.values():
        train(options)
    return {task: options.out for task, options in runs.items()}


@pytest.fixture(scope="session")
def weights_folder(tmp_path_factory):
    """Random weights, named and laid out as the published ResNet-18's are."""
    import timm

    folder = tmp_path_factory.mktemp("weights")
    name = WEIGHTS["resnet18"].timm_name
    save_file(timm.create_model(name).state_dict(), folder / f"{name}.safetensors")
    return folder


@pytest.fixture(scope="session")
def flight(tmp_path_factory):
    """Small frames, a millimetre apart."""
    return write_flight(tmp_path_factory.mktemp("flight") / "frames", frames=80, stretch_mm=(40, 80))
