"""All that is settled before a run touches its data: the recipe, and the network that it starts from."""

from dataclasses import dataclass

import torch
from torch import nn

from sim2real_endo.errors import UserError
from sim2real_endo.learning.model_file import ModelFile, read_model
from sim2real_endo.learning.networks.build import build_network, load_published_encoder
from sim2real_endo.learning.recipe import Recipe, choose_recipe, starter_for
from sim2real_endo.learning.weights import file_sha256, find_weights
from sim2real_endo.options.train import TrainOptions


@dataclass(frozen=True)
class Start:
    recipe: Recipe
    network: nn.Module
    encoder_sha256: str | None
    """Set if the encoder stays as published, so that the model file need not carry it."""
    init: ModelFile | None


def read_init(options: TrainOptions, preset: str) -> tuple[Recipe, ModelFile | None]:
    name = options.init or starter_for(options, preset)
    init = read_model(name) if name else None
    if init and init.spec.task != options.task:
        raise UserError(f"{options.init} is a model of {init.spec.task}. Give --init one of {options.task}.")
    return choose_recipe(options, preset, init.spec if init else None), init


def prepare_start(options: TrainOptions, preset: str) -> Start:
    recipe, init = read_init(options, preset)
    spec, digest = recipe.network, None
    torch.default_generator.manual_seed(recipe.seed)
    if init:
        network, digest = init.build(options.weights, spec.size), init.metadata["encoder_sha256"]
    else:
        network = build_network(spec)
        if spec.has_published_encoder and options.pretrained:
            path = find_weights(str(spec.encoder), options.weights)
            load_published_encoder(network, path)
            digest = file_sha256(path)
    return Start(recipe, network, digest if recipe.frozen_encoder else None, init)
