"""The colour and relief of living tissue. It depends only on the place on the wall, never on the frame."""

import numpy as np

from sim2real_endo.endoscope.lighting import Material
from sim2real_endo.endoscope.look import TissueLook
from sim2real_endo.endoscope.texture import footprint, tiles
from sim2real_endo.endoscope.vectors import constant, dot_planes, ramp, unit_planes
from sim2real_endo.endoscope.wall import HOLLOW, NORMAL, TINT, VASCULAR

# Blood takes green most; over a deep vein, red that would have come back is lost as well.
_BLOOD = constant([0.22, 1.0, 0.85])
_DEEP_BLOOD = constant([0.75, 0.85, 0.5])
_BILE = constant([0.0, 0.12, 1.0])
_FASCIA = constant([0.75, 0.58, 0.62])
_FINE_MM, _COARSE_MM, _MARKS_MM = 44, 105, 83


def tissue_material(
    look: TissueLook, traits: np.ndarray, position_mm: np.ndarray, sight: np.ndarray, pixel_mm: np.ndarray
) -> Material:
    """`traits` are the wall's at each pixel, and `pixel_mm` the width of a pixel there when seen head on."""
    normal, plane = unit_planes(traits[NORMAL]), np.ones_like(pixel_mm)
    if not look.textured:
        albedo = constant(look.colour) * np.exp(traits[TINT])
        return Material(
            albedo, normal, normal.copy(), normal.copy(), plane * look.gloss, plane * look.shininess, plane * 0
        )

    head_on = np.abs(dot_planes(normal, sight)) + 0.02
    where = footprint(position_mm, normal, pixel_mm / np.sqrt(head_on))
    (vessels, mottle), film = tiles().fine.read_relief(where, _FINE_MM * look.scale, look.shift[0])
    (veins, stains), wrinkles = tiles().coarse.read_relief(where, _COARSE_MM * look.scale, look.shift[1])
    fibres, specks, blotches, patches = tiles().marks.read(where, _MARKS_MM * look.scale, look.shift[2])
    # One stretch of bowel differs from the next.
    flushed, soiled, veined = np.sin(position_mm * constant([0.041, 0.033, 0.027]) + constant(look.shift[3] * 7))
    hollow, vascular = traits[HOLLOW], traits[VASCULAR] * (1 + 0.7 * veined)

    blood = vessels * vascular * (look.vessels / 4) + blotches * look.blotches
    # Where vessels do not show, as on polyps and fat, the pits and grain of the surface do.
    blood += mottle * (look.mottle + 0.1 * ramp(traits[VASCULAR], 0.8, 0))
    blood += 0.16 * hollow + 0.14 * flushed
    absorbed = _BLOOD * blood
    absorbed += _DEEP_BLOOD * (veins * vascular * (look.veins / 4) + ramp(-patches, 0.5, 3) * (2.5 * look.blotches))
    absorbed += _BILE * (0.18 * soiled + patches * (0.6 * look.blotches))
    absorbed -= traits[TINT]
    # Residue gathers in hollows: a thin film first, then a pool with a sharp edge.
    level = stains + 0.7 * hollow + 0.5 * soiled + (2.4 * look.residue - 2.6)
    pool = ramp(level + 0.12 * specks, 0, 0.35) * min(8 * look.residue, 1)
    absorbed += constant(look.residue_absorption) * (ramp(level, -1, 1.5) * min(look.residue, 0.5) + 0.55 * pool)
    albedo = np.exp(-absorbed)
    albedo *= constant(look.colour)

    if look.fibres:
        sheet = ramp(patches - blotches * 0.5, 1.2 - 1.5 * look.fibres, 2.6 - look.fibres)
        albedo += (_FASCIA - albedo) * (sheet * ramp(fibres, -1, 2.5) * (1 - pool))
        albedo *= 1 + fibres * (0.12 * look.fibres)
    if look.specks:
        speck = ramp(specks + 0.55 * level + 0.3 * mottle, 3.0 - 1.3 * look.specks, 3.7 - 1.3 * look.specks)
        albedo += (constant(look.speck_colour) - albedo) * (0.8 * speck)
    np.minimum(albedo, 0.95, out=albedo)

    # Seen at a slant, a wrinkle hides its own far side; shading that side would draw black stripes.
    wrinkles *= look.wrinkles * (1 - 0.45 * flushed * veined) * ramp(head_on, -0.1, 0.6)
    film *= look.ripple * (1 - 0.5 * pool)
    # Light spreads under the surface, so the finest relief shows in highlights far more than in shading.
    soft, wet = _tilted(normal, wrinkles + 0.25 * film), _tilted(normal, wrinkles + film)
    gloss = look.gloss * ramp(blotches + patches, -3.5, 1)
    return Material(albedo, normal, soft, wet, gloss, plane * look.shininess, plane * 0)


def _tilted(normal: np.ndarray, gradient: np.ndarray) -> np.ndarray:
    tilted = normal * (1 + dot_planes(normal, gradient))
    tilted -= gradient
    return unit_planes(tilted)
