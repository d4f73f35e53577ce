"""What each preset means, and how options change it."""

import math
from dataclasses import dataclass, replace
from typing import Any

from sim2real_endo.errors import UserError
from sim2real_endo.learning.networks.build import NetworkSpec
from sim2real_endo.options.model import STARTER_MODELS
from sim2real_endo.options.train import TrainOptions

SSIM_WEIGHTS = (0.0, 0.001, 0.01, 0.1, 1.0, 10.0, 100.0)
_HEAD_WIDTH = 128


@dataclass(frozen=True, kw_only=True)
class Recipe:
    preset: str
    method: str
    network: NetworkSpec
    batch_size: int
    learning_rate: float
    steps: int = 0
    """0 until the data is counted, where `epochs` gives the length."""
    epochs: int = 0
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    encoder_rate_share: float = 1.0
    frozen_encoder: bool = False
    ssim_weight: float | None = None
    """None stands for the loss on log depth."""
    teacher_decay: float = 0.995
    safeguard: bool = True
    views: int = 1600
    """How many simulated frames the quick preset reads, and how many views of them it stores."""
    seed: int = 0

    @property
    def as_published(self) -> bool:
        """Whether augmentation, losses, the constant learning rate and the choice of checkpoint are the papers'."""
        return self.preset == "paper"

    @property
    def adapts(self) -> bool:
        return self.method in ("teacher-student", "self-teaching")

    @property
    def learns_from_motion(self) -> bool:
        return self.method == "self-supervised"

    @property
    def orthogonalises(self) -> bool:
        """Whether the head's convolutions learn by Muon in place of Adam."""
        return self.network.architecture == "shading-head" and not self.as_published

    @property
    def caches_features(self) -> bool:
        return self.frozen_encoder and self.preset == "quick"

    def frame_limit(self, role: str) -> int:
        """The most frames worth decoding. It keeps quick and short runs so, however much data there is."""
        quick = {"sim": self.views, "real": 400, "labeled": 200, "validation": 64}
        full = {"sim": 10**9, "real": 20_000, "labeled": 10**9, "validation": 256}
        limit = (quick if self.preset == "quick" else full)[role]
        drawn = self.steps * self.batch_size // (4 if role == "validation" else 1)
        return min(limit, max(8, drawn)) if self.steps else limit


def _paper(task: str) -> Recipe:
    shared: dict[str, Any] = {"preset": "paper", "safeguard": False, "teacher_decay": 0.95}
    depth_paper = {**shared, "batch_size": 16, "learning_rate": 2e-4, "epochs": 300}
    if task == "translation":
        network = NetworkSpec(task, "generator", 256, 32)
        return Recipe(method="cyclegan", network=network, betas=(0.5, 0.99), **depth_paper)
    if task == "depth":
        network = NetworkSpec(task, "residual-unet", 256, 64)
        return Recipe(method="supervised", network=network, betas=(0.9, 0.99), ssim_weight=0.1, **depth_paper)
    network = NetworkSpec(task, "ternausnet", 256, 64, "vgg11")
    settings = {**shared, "batch_size": 8, "learning_rate": 1e-4, "epochs": 50, "weight_decay": 1e-6}
    return Recipe(method="teacher-student", network=network, **settings)


def _translation(options: TrainOptions, preset: str, start: NetworkSpec | None) -> Recipe:
    usual = "colour-transfer" if start and start.architecture == "colour-map" else "cyclegan"
    method = options.method or usual
    if start and method != usual:
        raise UserError(f"The model given to --init was not trained by {method}. Omit --method.")
    if method == "colour-transfer":
        network = NetworkSpec("translation", "colour-map", 256, 16)
        return Recipe(preset=preset, method=method, network=network, batch_size=32, learning_rate=5e-3, steps=600)
    if preset == "paper":
        recipe = _paper("translation")
    else:
        network = NetworkSpec("translation", "residual-generator", 256, 32)
        recipe = replace(_paper("translation"), preset=preset, network=network, batch_size=8, steps=20_000)
    if preset == "quick":
        recipe = replace(
            recipe, network=replace(recipe.network, size=128), batch_size=4, steps=1500, learning_rate=1e-3
        )
    narrow = options.encoder == "small" or preset == "quick"
    return replace(recipe, network=replace(recipe.network, width=16)) if narrow else recipe


def _labeling(options: TrainOptions, preset: str, start: NetworkSpec | None) -> Recipe:
    # Pairs of frames cannot use stored features, and without those only the small encoder is quick.
    cheap = preset == "quick" and options.method == "self-supervised"
    task, encoder = options.task, options.encoder or ("small" if cheap else "dinov2-small")
    head = "shading-head" if task == "depth" else "encoder-head"
    network = start or NetworkSpec(task, head, 128 if encoder == "small" else 224, _HEAD_WIDTH, encoder)
    if preset == "paper":
        recipe = replace(_paper(task), network=network) if start or options.encoder else _paper(task)
    else:
        quick = preset == "quick"
        pretrained = network.has_published_encoder and (options.pretrained or start is not None)
        recipe = Recipe(
            preset=preset,
            method="teacher-student",
            network=network,
            batch_size=8 if quick else 16,
            learning_rate=3e-3 if quick else 1e-3,
            steps=1000 if quick else 12_000 if task == "depth" else 6000,
            encoder_rate_share=1.0 if not pretrained else 0.03 if network.encoder == "dinov2-small" else 0.1,
            frozen_encoder=quick and network.has_head and network.has_published_encoder,
            teacher_decay=0.98 if quick else 0.995,
        )
    if options.freeze_encoder and not recipe.network.has_head:
        raise UserError(
            "The papers' networks have no head to train alone. Give --encoder too, or omit --freeze-encoder."
        )
    return replace(recipe, method=options.method or (recipe.method if options.real else "supervised"))


def starter_for(options: TrainOptions, preset: str) -> str | None:
    """The starter that a run goes on from. Self-supervision takes none, since a starter has learnt from labels."""
    left_open = options.starter and options.pretrained and not (options.init or options.encoder)
    has_one = preset == "quick" and options.task != "translation" and options.method != "self-supervised"
    return f"starter-{options.task}" if left_open and has_one else None


def choose_recipe(options: TrainOptions, preset: str, start: NetworkSpec | None = None) -> Recipe:
    """`start` describes the network given to --init."""
    recipe = (_translation if options.task == "translation" else _labeling)(options, preset, start)
    if preset == "quick" and (options.init or starter_for(options, preset)) in STARTER_MODELS:
        # A trained head needs less, and at the full rate it would forget the scopes that this run does not show it.
        recipe = replace(recipe, steps=600, views=800, learning_rate=recipe.learning_rate / 4)
    network = start or recipe.network
    size = math.ceil((options.size or network.size) / network.size_step) * network.size_step
    chosen: dict[str, Any] = {
        "network": replace(network, size=size),
        "steps": options.steps,
        "batch_size": options.batch_size,
        "learning_rate": options.learning_rate,
        "frozen_encoder": options.freeze_encoder,
        "ssim_weight": SSIM_WEIGHTS[0] if options.ssim_search else options.ssim_weight,
        "safeguard": options.safeguard,
        "views": options.views,
        "seed": options.seed,
    }
    return replace(recipe, **{name: value for name, value in chosen.items() if value is not None})
