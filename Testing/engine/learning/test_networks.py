import pytest
import torch
import torchvision
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional as F

from sim2real_endo.errors import ConsentNeeded, UserError
from sim2real_endo.learning.networks.build import NetworkSpec, build_network, load_published_encoder
from sim2real_endo.learning.networks.layers import DoublingConvolution, InstanceNorm
from sim2real_endo.learning.networks.residual_unet import Block, JoiningBlock
from sim2real_endo.learning.weights import WEIGHTS, find_weights


def assert_same_values_and_gradients(ours, expected, inputs):
    pull = torch.randn_like(ours)
    torch.testing.assert_close(ours, expected)
    torch.testing.assert_close(torch.autograd.grad(ours, inputs, pull), torch.autograd.grad(expected, inputs, pull))


def test_the_doubling_convolution_equals_doubling_then_convolving():
    layer = DoublingConvolution(3, 5).double()
    maps = torch.randn(2, 3, 6, 9, dtype=torch.float64, requires_grad=True)
    doubled = F.interpolate(F.pad(maps, (2, 2, 2, 2)), scale_factor=2, mode="bilinear")
    plain = F.conv2d(doubled, layer.weight, layer.bias)[..., 3:15, 3:21]
    assert_same_values_and_gradients(layer(maps), plain, [maps, *layer.parameters()])

    padded_later = F.conv2d(
        F.pad(F.interpolate(maps, scale_factor=2, mode="bilinear"), (1, 2, 1, 2)), layer.weight, layer.bias
    )
    torch.testing.assert_close(layer(maps)[..., 2:-3, 2:-3], padded_later[..., 2:-3, 2:-3])


def test_the_joining_block_equals_the_plain_block_on_the_doubled_and_joined_maps():
    block = JoiningBlock(4, 2).double()
    coarse, skip = (
        torch.randn(2, *shape, dtype=torch.float64, requires_grad=True) for shape in ((4, 3, 5), (2, 6, 10))
    )
    plain = Block.forward(block, torch.cat([F.interpolate(coarse, scale_factor=2), skip], dim=1))
    assert_same_values_and_gradients(block(coarse, skip), plain, [coarse, skip, *block.parameters()])


def test_instance_norm_equals_pytorchs_and_keeps_layout_and_type():
    maps = (3 + torch.randn(2, 4, 6, 5, dtype=torch.float64)).to(memory_format=torch.channels_last).requires_grad_()
    assert_same_values_and_gradients(InstanceNorm()(maps), nn.InstanceNorm2d(4)(maps.contiguous()), [maps])
    for dtype in (torch.bfloat16, torch.float16):
        large = InstanceNorm()((1000 * maps).to(dtype))
        assert large.dtype == dtype and large.is_contiguous(memory_format=torch.channels_last)
        torch.testing.assert_close(large.double(), InstanceNorm()(maps), atol=0.05, rtol=0)


def test_ternausnet_has_its_published_size_and_reads_vgg11_weights(tmp_path):
    network = build_network(NetworkSpec("instruments", "ternausnet", 64, 64, "vgg11"))
    assert sum(weight.numel() for weight in network.parameters()) == 22_927_393
    vgg = torchvision.models.vgg.make_layers(torchvision.models.vgg.cfgs["A"])
    save_file({f"features.{name}": value for name, value in vgg.state_dict().items()}, tmp_path / "vgg.safetensors")
    load_published_encoder(network, tmp_path / "vgg.safetensors")
    images = torch.rand(1, 3, 32, 32)
    torch.testing.assert_close(network.encoder(images)[-1], vgg(images))


def test_weights_of_another_network_are_refused_by_name(weights_folder):
    network = build_network(NetworkSpec("instruments", "ternausnet", 64, 4, "vgg11"))
    with pytest.raises(UserError, match=r"resnet18.*another network"):
        load_published_encoder(network, find_weights("resnet18", weights_folder))


@pytest.mark.parametrize("encoder", ["dinov2-small", "convnext-tiny", "resnet34"])
@pytest.mark.parametrize("head", ["encoder-head", "shading-head"])
def test_every_head_fits_its_encoder_and_is_under_4_mb_in_half_precision(head, encoder):
    with torch.device("meta"):
        network = build_network(NetworkSpec("depth", head, 224, 128, encoder))
        assert network(torch.rand(2, 3, 224, 224)).shape == (2, 1, 224, 224)
    assert sum(value.nbytes for value in network.head.half().state_dict().values()) < 3e6


@pytest.mark.parametrize(("head", "taps"), [("encoder-head", [7, 11]), ("shading-head", [3, 5, 7])])
def test_dinov2_gives_the_features_that_timm_gives_with_its_own_loader(head, taps):
    import timm

    try:
        path = find_weights("dinov2-small")
    except ConsentNeeded:
        pytest.skip("needs the DINOv2-S weights: set SIM2REAL_ENDO_YES=1")
    network = build_network(NetworkSpec("depth", head, 56, 16, "dinov2-small")).eval()
    load_published_encoder(network, path)
    name = WEIGHTS["dinov2-small"].timm_name
    theirs = timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"file": path}, img_size=56).eval()
    images = torch.rand(1, 3, 56, 56)
    standard = torchvision.transforms.functional.normalize(
        images, theirs.default_cfg["mean"], theirs.default_cfg["std"]
    )
    expected = torch.cat(theirs.forward_intermediates(standard, taps, norm=True, intermediates_only=True), dim=1)
    torch.testing.assert_close(network.encode(images), expected, atol=1e-4, rtol=1e-4)
    with torch.autocast("cpu"):
        assert (network.encode(images) - expected).norm() < 0.05 * expected.norm()
