import numpy as np
import pytest

from engine.mapping.tubes import RADIUS, axis, flight, joined, revolve, tube
from sim2real_endo.endoscope.lens import Lens
from sim2real_endo.endoscope.raycast import RayCaster
from sim2real_endo.mapping.coverage import find_coverage
from sim2real_endo.mapping.results import MISSED_COLOUR
from sim2real_endo.mapping.unrolled import PX_PER_MM, unroll
from sim2real_endo.mapping.visibility import Sight

SLOPE = np.tan(np.radians(60))
PINHOLE = Lens("pinhole", 256, 256, 128 / SLOPE, 128 / SLOPE, 127.5, 127.5)
FISHEYE = Lens("fisheye", 256, 256, 128 / np.radians(60), 128 / np.radians(60), 127.5, 127.5)
ROUND = np.hypot(*np.indices((256, 256)) - 127.5) <= 128


def cover(colon, poses, sight, smallest=25):
    return find_coverage(colon, RayCaster(colon.vertices_mm, colon.triangles), poses, sight, smallest)


@pytest.fixture(scope="module")
def folded():
    colon = tube(120, folds=(40, 80), step=0.2, around=90)
    return cover(colon, flight(-30, 120, 1500), Sight(PINHOLE, 100, picture_mask=ROUND))


@pytest.mark.parametrize(
    ("sight", "first", "reach"),
    [
        # A square picture's edge is nearer the axis at its sides than at its corners.
        (Sight(PINHOLE, 50), RADIUS / SLOPE * 8**0.5 / np.pi, (50**2 - RADIUS**2) ** 0.5),
        (Sight(FISHEYE, 50, picture_mask=ROUND), RADIUS / SLOPE, (50**2 - RADIUS**2) ** 0.5),
        (Sight(PINHOLE, 500, 70, ROUND), RADIUS / SLOPE, RADIUS * np.tan(np.radians(70))),
    ],
)
def test_a_plain_tube_is_seen_from_the_edge_of_the_picture_to_the_limit_of_sight(sight, first, reach):
    coverage = cover(tube(160), flight(10, 60, 26), sight)
    assert coverage.seen_percent == pytest.approx(100 * (50 + reach - first) / 160, rel=0.003)


def test_a_mesh_of_a_few_long_triangles_gives_the_same_share():
    coverage = cover(tube(160, step=160, around=48), flight(10, 60, 26), Sight(PINHOLE, 50, picture_mask=ROUND))
    expected = 100 * (50 + (50**2 - RADIUS**2) ** 0.5 - RADIUS / SLOPE) / 160
    assert coverage.seen_percent == pytest.approx(expected, rel=0.01)


def test_each_fold_hides_its_back_and_a_strip_of_wall(folded):
    back, shadow = np.pi * (RADIUS**2 - 12**2), 2 * np.pi * RADIUS * 8 / SLOPE
    whole = 2 * np.pi * (RADIUS * 116 + 12 * 4) + 4 * back
    assert folded.seen_percent == pytest.approx(100 * (1 - 2 * (back + shadow) / whole), rel=0.003)
    assert [patch.area_mm2 for patch in folded.patches] == pytest.approx([back + shadow] * 2, rel=0.01)
    spans = sorted((patch.from_mm, patch.to_mm) for patch in folded.patches)
    assert np.array(spans) == pytest.approx(np.array([[42, 42 + 8 / SLOPE], [82, 82 + 8 / SLOPE]]), abs=0.3)


def test_a_patch_is_viewed_from_behind_its_fold(folded):
    for patch in folded.patches:
        assert np.hypot(*patch.viewpoint_mm[:2]) < RADIUS
        assert patch.from_mm + 1 < patch.viewpoint_mm[2] < patch.from_mm + 45


def test_the_unrolled_map_shows_the_strips_where_they_are(folded):
    red, _, blue = np.moveaxis(unroll(folded).astype(int), -1, 0)
    assert MISSED_COLOUR[2] > MISSED_COLOUR[0]
    painted = (blue > red).mean(axis=0)
    assert all(painted[z * PX_PER_MM] == 1 for z in (44, 84))
    assert all(painted[z * PX_PER_MM] == 0 for z in (10, 38, 50, 78, 90))


def test_patches_are_ranked_by_area_and_small_ones_are_counted_but_not_listed():
    sight = Sight(PINHOLE, 50, picture_mask=ROUND)
    both, one = (cover(tube(160), flight(10, 60, 26), sight, smallest) for smallest in (25, 5000))
    assert [(round(patch.from_mm), round(patch.to_mm)) for patch in both.patches] == [(106, 160), (0, 21)]
    assert one.patches == both.patches[:1]
    assert one.seen_percent == both.seen_percent


def test_a_collapsed_stretch_adds_to_distances_and_is_drawn_grey():
    meshes = [revolve([(RADIUS, start), (RADIUS, start + 60)], step=1) for start in (0, 90)]
    coverage = cover(joined(meshes, [axis(0, 60), axis(90, 150)]), flight(-20, 20, 20), Sight(PINHOLE, 50))
    (gap,), (patch,) = coverage.route.gaps, coverage.patches
    assert (gap.start_mm, gap.end_mm) == pytest.approx((60, 90))
    assert (patch.piece, patch.from_mm, patch.to_mm) == pytest.approx((2, 90, 150), abs=0.5)
    assert not np.ptp(unroll(coverage)[:, 61 * PX_PER_MM : 89 * PX_PER_MM], axis=-1).any()


def test_wall_stays_with_its_own_loop_where_a_narrow_one_lies_nearer():
    wide, (narrow, triangles) = revolve([(RADIUS, 0), (RADIUS, 60)], 1), revolve([(5, 0), (5, 60)], 1, 30)
    colon = joined([wide, (narrow + np.array([26, 0, 0]), triangles)], [axis(0, 60), axis(60, 0, x=26, radius=5)])
    coverage = cover(colon, flight(0, 10, 2), Sight(PINHOLE, 50))
    own = slice(len(wide[1]))
    assert not coverage.route.pieces[coverage.places.stations[own]].any()
    assert coverage.places.distances_mm[own] == pytest.approx(coverage.wall.centres_mm[own, 2], abs=0.01)
    assert not coverage.seen[len(wide[1]) :].any()
