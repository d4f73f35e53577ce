import json
import os
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from engine.learning.parts import Listener, same_weights
from engine.learning.toy_data import write_real_frames
from sim2real_endo import Job, resume
from sim2real_endo.errors import Stopped, UserError
from sim2real_endo.learning.inference import load_model
from sim2real_endo.learning.model_file import read_metadata
from sim2real_endo.learning.train import train


@pytest.mark.parametrize(
    ("task", "changes"),
    [
        ("translation", {"preset": "paper", "steps": 12}),
        ("instruments", {"steps": 8, "encoder": "resnet18"}),
        ("instruments", {"preset": "paper", "steps": 6, "precision": "auto"}),
        ("depth", {"translate_first": True, "steps": 4}),
    ],
)
def test_a_run_stopped_again_and_again_ends_with_the_same_weights(tiny, weights_folder, task, changes):
    undisturbed, disturbed = (tiny(task, weights=weights_folder, **changes) for _ in range(2))
    train(undisturbed)
    stops = 0
    while True:
        try:
            train(disturbed, Listener(stop_after=2 + stops))
            break
        except Stopped:
            stops += 1
    assert stops >= 2 and same_weights(undisturbed.out, disturbed.out)


def test_a_stopped_run_has_a_model_that_says_it_is_unfinished(tiny):
    options, listener = tiny("depth"), Listener()
    with pytest.raises(Stopped):
        train(options, Listener(stop_after=1))
    load_model(options.out, "cpu").introduce(listener)
    assert "unfinished" in listener.notes[-1]


def test_a_run_does_not_go_on_with_other_data_or_settings(tiny, tmp_path):
    options = tiny("depth", real=write_real_frames(tmp_path / "real"))
    with pytest.raises(Stopped):
        train(options, Listener(stop_after=1))
    with pytest.raises(UserError, match="settings changed"):
        train(replace(options, seed=1))
    shutil.copyfile(tmp_path / "real/images/0.png", tmp_path / "real/images/1.png")
    with pytest.raises(UserError, match="--real changed"):
        train(options)


def test_a_run_goes_on_in_a_release_that_has_more_settings(tiny):
    options = tiny("depth")
    with pytest.raises(Stopped):
        train(options, Listener(stop_after=1))
    provenance = json.loads((options.out / "provenance.json").read_text())
    del provenance["recipe"]["teacher_decay"]
    (options.out / "provenance.json").write_text(json.dumps(provenance))
    assert train(options)["steps"] == 4


def wait_for(condition, job):
    while not condition():
        assert job.status().active, job.log_tail()
        time.sleep(0.002)


def test_a_run_killed_in_mid_step_and_in_mid_checkpoint_ends_with_the_same_weights(tiny):
    undisturbed, killed = (tiny("instruments", steps=30, checkpoint_seconds=0) for _ in range(2))
    train(replace(undisturbed, checkpoint_seconds=100))
    job = Job.start(killed)
    wait_for(lambda: (killed.out / "model.safetensors").exists(), job)
    job.kill()
    job.wait()
    job.resume()
    wait_for(lambda: (killed.out / "stages").exists() and any(killed.out.glob(".partial-*checkpoint*")), job)
    job.kill()
    assert job.wait().state != "finished" and not read_metadata(killed.out)["finished"]
    resume(killed.out)
    assert same_weights(undisturbed.out, killed.out) and not list(killed.out.glob(".partial-*checkpoint*"))


def torchrun(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", f"--master-port={port}"]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [*command, *map(str, arguments)], capture_output=True, text=True, env=environment, timeout=300
    )
    assert done.returncode == 0, done.stderr


def test_two_processes_under_torchrun_train_one_run(tiny):
    options = tiny("instruments")
    flags = ["--encoder", "small", "--size", 48, "--steps", 6, "--device", "cpu", "--out", options.out]
    torchrun("-m", "sim2real_endo", "train", "instruments", "--sim", *options.sim, "--real", *options.real, *flags)
    assert Job(options.out).status().state == "finished" and read_metadata(options.out)["steps"] == 6


def test_two_processes_learn_as_one_does_and_stop_together(toy_sim, toy_real, tmp_path):
    torchrun("-m", "engine.learning.two_processes", toy_sim, toy_real, tmp_path)
    assert same_weights(tmp_path / "stopped", tmp_path / "undisturbed")
