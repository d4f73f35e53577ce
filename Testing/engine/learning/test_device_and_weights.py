import huggingface_hub
import pytest
import torch

from sim2real_endo.errors import ConsentNeeded, UserError
from sim2real_endo.learning import device
from sim2real_endo.learning.weights import find_weights, save_weights


@pytest.fixture
def no_usable_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_gpu_that_pytorch_cannot_use_is_an_error_unless_the_cpu_is_chosen(no_usable_gpu, monkeypatch):
    monkeypatch.setattr(device, "_has_nvidia_gpu", lambda: True)
    with pytest.raises(UserError, match=r"cannot use it.*--device cpu"):
        device.probe_device()
    assert "asked for" in device.probe_device("cpu").summary
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "hides every GPU" in device.probe_device().summary


def test_with_no_gpu_the_cpu_is_used_and_asking_for_one_is_an_error(no_usable_gpu, monkeypatch):
    monkeypatch.setattr(device, "_has_nvidia_gpu", lambda: False)
    assert "no NVIDIA or Apple GPU" in device.probe_device().summary
    for kind in ("cuda", "mps"):
        with pytest.raises(UserError, match="--device cpu"):
            device.probe_device(kind)


def test_a_device_whose_kernels_fail_is_refused(monkeypatch):
    def fail(*_arguments):
        raise RuntimeError("no kernel image is available\nCompile with more flags")

    monkeypatch.setattr(torch.nn.functional, "conv2d", fail)
    with pytest.raises(UserError, match=r"no kernel image is available\. Close"):
        device.probe_device("cpu")


@pytest.mark.parametrize(("capable", "precision"), [(True, "bf16"), (False, "fp32")])
def test_a_cpu_uses_bf16_only_if_it_has_the_instructions(monkeypatch, capable, precision):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: capable)
    assert device.probe_device("cpu").precision == precision


def test_weights_download_only_with_consent_and_can_be_carried_offline(monkeypatch, tmp_path):
    published, downloads = tmp_path / "published", []
    published.write_bytes(b"weights")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda repository, _: downloads.append(repository) or published
    )
    monkeypatch.delenv("SIM2REAL_ENDO_WEIGHTS", raising=False)
    monkeypatch.setenv("SIM2REAL_ENDO_YES", "0")
    with pytest.raises(ConsentNeeded, match="ResNet-18"):
        find_weights("resnet18")
    assert downloads == []

    monkeypatch.setenv("SIM2REAL_ENDO_YES", "1")
    save_weights(tmp_path / "carried", ["resnet18"])
    monkeypatch.setenv("SIM2REAL_ENDO_WEIGHTS", str(tmp_path / "carried"))
    assert find_weights("resnet18").read_bytes() == b"weights"
    with pytest.raises(UserError, match="does not hold"):
        find_weights("resnet34")
    assert downloads == ["timm/resnet18.a1_in1k"]
