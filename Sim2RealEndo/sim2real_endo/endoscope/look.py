"""A look: one patient's tissue, one endoscope's light and one camera's processing, drawn from a seed."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sim2real_endo.endoscope.chance import chance, log_uniform
from sim2real_endo.endoscope.look_file import FittedLook
from sim2real_endo.options.render import SimulationOptions

GAMMA = 2.2


@dataclass(frozen=True)
class TissueLook:
    colour: np.ndarray
    """Linear reflectance."""
    textured: bool
    shift: np.ndarray
    """(4, 3), where each pattern starts."""
    scale: float
    vessels: float
    veins: float
    mottle: float
    blotches: float
    fibres: float
    wrinkles: float
    ripple: float
    """How uneven the wet film is, which breaks highlights up."""
    residue: float
    """From 0 to about 1: how much of the wall is stained."""
    residue_absorption: np.ndarray
    specks: float
    speck_colour: np.ndarray
    gloss: float
    shininess: float


@dataclass(frozen=True)
class LightLook:
    lamps_mm: np.ndarray
    """(2, 3) in the camera's frame."""
    colour: np.ndarray
    """What the white balance leaves of the light's colour."""
    cone: float
    """Intensity goes as the cosine from the axis to this power."""
    falloff: float
    """2 is the inverse square."""
    wrap: float
    """How far light that has entered the tissue softens its shading."""
    bounce: float
    smoke: float


@dataclass(frozen=True)
class CameraLook:
    brightness: float
    """What auto exposure aims for, in linear light."""
    peak_metering: float
    gamma: float
    shoulder: float
    saturation: float
    grey_shadows: float
    black: float
    white: np.ndarray
    """The colour of a saturated pixel."""
    vignette: float
    glare: float
    softness_px: float
    sharpening: float
    noise: float
    shutter: float
    """The share of a frame's time for which it is exposed."""
    focus_mm: float
    defocus: float


@dataclass(frozen=True)
class Look:
    tissue: TissueLook
    light: LightLook
    camera: CameraLook


def _usual(rng: np.random.Generator, low: float, high: float) -> float:
    """Anywhere in the range, but mostly near its middle."""
    return low + (high - low) * float(rng.beta(2, 2))


def _mucosa(rng: np.random.Generator) -> TissueLook:
    green = _usual(rng, 0.56, 0.82)
    blue = green * _usual(rng, 0.66, 1.0)
    return TissueLook(
        colour=0.8 * np.array([1, green, blue]) ** GAMMA,
        textured=True,
        shift=rng.random((4, 3)),
        scale=log_uniform(rng, 0.8, 1.7),
        vessels=_usual(rng, 0, 0.8),
        veins=_usual(rng, 0, 0.6),
        mottle=_usual(rng, 0.01, 0.08),
        blotches=_usual(rng, 0.02, 0.16),
        fibres=0.0,
        wrinkles=_usual(rng, 0, 0.26),
        ripple=_usual(rng, 0.03, 0.15),
        residue=float(rng.beta(1.3, 3)),
        residue_absorption=np.array([-0.1, -0.05, 1.6]) + rng.random() ** 2 * np.array([1.0, 1.1, 1.0]),
        specks=float(rng.beta(1.2, 2.5)),
        speck_colour=np.array([0.85, _usual(rng, 0.45, 0.7), log_uniform(rng, 0.04, 0.35)]),
        gloss=log_uniform(rng, 4, 16),
        shininess=log_uniform(rng, 1200, 4500),
    )


def _viscera(rng: np.random.Generator) -> TissueLook:
    """Organs bring their own colours; this is the cast over them all. Stains are blood and specks are char."""
    return replace(
        _mucosa(rng),
        colour=0.85 * np.exp([0, _usual(rng, -0.22, 0.22), _usual(rng, -0.25, 0.25)]),
        scale=log_uniform(rng, 0.9, 2.0),
        vessels=_usual(rng, 0.2, 1.5),
        veins=_usual(rng, 0, 0.9),
        mottle=_usual(rng, 0.04, 0.2),
        blotches=_usual(rng, 0.03, 0.3),
        fibres=_usual(rng, 0, 0.8),
        wrinkles=_usual(rng, 0.0, 0.28),
        ripple=_usual(rng, 0.08, 0.3),
        residue=float(rng.beta(1, 2.2)) * 1.2,
        residue_absorption=np.array([_usual(rng, 0.4, 1.6), 2.8, 2.5]),
        speck_colour=np.array([0.07, 0.02, 0.015]) * log_uniform(rng, 0.5, 3),
        gloss=log_uniform(rng, 2, 9),
        shininess=log_uniform(rng, 500, 1800),
    )


def _light(rng: np.random.Generator, keyhole: bool) -> LightLook:
    angles = rng.uniform(0, 2 * np.pi) + np.array([0, rng.uniform(2.0, np.pi)])
    spread_mm = rng.uniform(1.5, 3.5)
    return LightLook(
        lamps_mm=np.stack([spread_mm * np.cos(angles), spread_mm * np.sin(angles), [-1.5, -1.5]], axis=1),
        colour=np.exp(rng.normal([0, -0.1, 0], [0, 0.06, 0.12]) if keyhole else rng.normal(0, [0, 0.02, 0.05])),
        cone=_usual(rng, 0, 7) if keyhole else _usual(rng, 0, 2.2),
        falloff=_usual(rng, 1.6, 2.3),
        wrap=_usual(rng, 0.0, 0.4),
        bounce=_usual(rng, 0.1, 0.9),
        smoke=(log_uniform(rng, 0.03, 0.6) if rng.random() < 0.4 else 0.0) if keyhole else 0.0,
    )


def _camera(rng: np.random.Generator, keyhole: bool) -> CameraLook:
    warmth = rng.uniform(-0.06, 0.06) if keyhole else _usual(rng, -0.04, 0.26)
    return CameraLook(
        brightness=math.exp(_usual(rng, math.log(0.18), math.log(0.65))),
        peak_metering=rng.uniform(0.1, 0.6),
        gamma=_usual(rng, 1.4, 2.15 if keyhole else 2.05),
        shoulder=rng.uniform(0.1, 0.7),
        saturation=_usual(rng, 0.85, 1.15),
        grey_shadows=_usual(rng, 0, 0.4 if keyhole else 0.9),
        black=rng.uniform(-0.01, 0.07),
        white=np.minimum([1 - warmth / 4, 1 - abs(warmth) / 4, 1 - warmth], 1),
        vignette=rng.uniform(0, 0.5),
        glare=log_uniform(rng, 0.003, 0.03),
        softness_px=rng.uniform(0.8, 2.2) if keyhole and rng.random() < 0.15 else _usual(rng, 0.35, 0.7),
        sharpening=_usual(rng, 0, 1.2) if keyhole else _usual(rng, 0.2, 2.2),
        noise=log_uniform(rng, 0.001, 0.006),
        shutter=log_uniform(rng, 0.05, 0.8) if keyhole else log_uniform(rng, 0.01, 0.2),
        focus_mm=log_uniform(rng, 50, 110) if keyhole else log_uniform(rng, 10, 24),
        defocus=(1.6 if keyhole else 0.7) * rng.random() ** 2,
    )


def _plain(keyhole: bool) -> Look:
    """The depth paper's: an untextured wall with reflections, motion blur and depth of field."""
    rng, colour = chance(0, "plain look"), np.array([0.8, 0.8, 0.8] if keyhole else [0.8, 0.33, 0.27])
    tissue = replace(_mucosa(rng), colour=colour, textured=False, gloss=0.8, shininess=120)
    camera = CameraLook(
        brightness=0.3,
        peak_metering=0.0,
        gamma=GAMMA,
        shoulder=0.0,
        saturation=1.0,
        grey_shadows=0.0,
        black=0.0,
        vignette=0.0,
        glare=0.0,
        softness_px=0.4,
        sharpening=0.0,
        noise=0.0,
        shutter=0.3,
        focus_mm=75.0 if keyhole else 25.0,
        defocus=0.5,
        white=np.ones(3),
    )
    return Look(tissue, LightLook(np.zeros((1, 3)), np.ones(3), cone=0, falloff=2, wrap=0, bounce=0, smoke=0), camera)


def _with_settings(look: Look, settings: dict[str, float]) -> Look:
    """Frames cannot tell the lamp's colour from the tissue's, or vignetting from the beam, so one stands for both."""
    colour = np.array([1, settings["green"], settings["green"] * settings["blue"]]) ** GAMMA
    response: dict[str, Any] = {name: settings[name] for name in ("gamma", "black", "grey_shadows")}
    return Look(
        replace(look.tissue, colour=0.8 * colour / colour.max()),
        replace(look.light, colour=np.ones(3), cone=settings["beam"]),
        replace(look.camera, brightness=2 ** settings["exposure_stops"], vignette=0.0, **response),
    )


def draw_look(options: SimulationOptions, number: int, fitted: FittedLook | None = None) -> Look:
    """The seed's `number`th look, with the user's adjustments."""
    rng, keyhole = chance(options.seed, "look", number), options.scene == "laparoscopy"
    drawn = Look(_viscera(rng) if keyhole else _mucosa(rng), _light(rng, keyhole), _camera(rng, keyhole))
    look = _plain(keyhole) if options.preset == "paper" else drawn
    if fitted:
        look = _with_settings(look, fitted.varied(rng))
    tissue, light, camera = look.tissue, look.light, look.camera
    return Look(
        replace(
            tissue,
            vessels=tissue.vessels * options.vessels,
            veins=tissue.veins * options.vessels,
            wrinkles=tissue.wrinkles * options.relief,
            ripple=tissue.ripple * options.relief,
            residue=tissue.residue * options.residue,
            specks=tissue.specks * options.residue,
            gloss=tissue.gloss * options.wetness,
        ),
        replace(light, smoke=light.smoke * options.residue),
        replace(
            camera,
            brightness=camera.brightness * 2**options.exposure,
            noise=camera.noise * options.noise,
            shutter=camera.shutter * options.motion_blur,
            defocus=camera.defocus * options.depth_of_field,
        ),
    )
