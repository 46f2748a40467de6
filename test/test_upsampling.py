"""The promises of pugan-scan and pugan-object, on shapes whose true surface is known."""

from itertools import product

import numpy as np
import pytest
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pc_perception import Cloud, Pipeline, Upsampler
from pc_perception.upsampling.objects import spread
from pc_perception.upsampling.scans import fill

SEEDS = range(4)


@pytest.fixture(scope="module")
def objects():
    return Upsampler.load("pugan-object")


def sphere(count, seed=0):
    xyz = np.random.default_rng(seed).normal(size=(count, 3))
    return xyz / np.linalg.norm(xyz, axis=1, keepdims=True)


def spacings(xyz, area):
    """The least distance between two points and the widest hole, against an even square grid's."""
    tree, even = KDTree(xyz), np.sqrt(area / len(xyz))
    return tree.query(xyz, 2)[0][:, 1].min() / even, tree.query(sphere(50_000, 9))[0].max() / even


@pytest.mark.parametrize("ratio", [1, 2, 3, 4, 5, 11, 16])
def test_an_object_gets_exactly_ratio_times_its_points_evenly_spread(ratio):
    dense = Upsampler.load("pugan-object", ratio=ratio)(Cloud(sphere(700)))
    assert len(dense) == ratio * 700
    assert dense.generated.all()
    assert np.abs(np.linalg.norm(dense.xyz, axis=1) - 1).mean() < 0.002
    closest, widest_hole = spacings(dense.xyz, 4 * np.pi)
    assert closest > 0.6
    assert widest_hole < 1.6


def test_tiles_leave_no_seam_and_share_points_by_area(objects, monkeypatch):
    # One half of the sphere comes twice as dense as the other.
    xyz = sphere(6000)
    xyz = xyz[(xyz[:, 0] > 0) | (np.arange(6000) % 2 == 0)]
    monkeypatch.setattr(spread, "TILE", 500)
    dense = objects(Cloud(xyz)).xyz
    assert len(dense) == 4 * len(xyz)
    assert (dense[:, 0] > 0).mean() == pytest.approx(0.5, abs=0.03)
    closest, widest_hole = spacings(dense, 4 * np.pi)
    assert closest > 0.6
    assert widest_hole < 1.8


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), (1e4, 0), (1, 500)])
def test_an_object_may_have_any_size_and_place(objects, scale, offset):
    dense = objects(Cloud(scale * sphere(700) + offset))
    assert np.abs(np.linalg.norm(dense.xyz - offset, axis=1) / scale - 1).mean() < 0.002


def test_an_objects_points_take_their_neighbours_fields_in_any_order(objects):
    xyz = np.vstack([sphere(700), [[np.nan, 0, 0]]])
    cloud = Cloud(xyz, intensity=xyz[:, 2], rgb=255 * (xyz > 0))
    dense, shuffled = objects(cloud), objects(cloud[np.random.default_rng(0).permutation(701)])
    assert len(dense) == 2800
    assert np.abs(dense.intensity - dense.xyz[:, 2]).max() < 0.25
    assert (dense.rgb == 255 * (dense.xyz > 0)).mean() > 0.95
    np.testing.assert_equal(dense.arrays(), shuffled.arrays())


def test_the_pipeline_labels_what_an_object_model_makes(scan):
    part = scan[np.flatnonzero(scan.xyz[:, 0] > 5)[::10]]
    result = Pipeline.load("lidar", upsampler="pugan-object")(part)
    assert len(result) == 3 * len(part)
    assert result.label.all()


def test_a_cloud_with_no_measured_points_left_is_judged_by_the_generated_ones(segmenter, scan):
    part = scan[scan.xyz[:, 0] > 5]
    replaced = Cloud(part.xyz, part.intensity, generated=np.ones(len(part)))
    np.testing.assert_array_equal(segmenter(replaced).label, segmenter(part).label)


def test_an_outlier_does_not_grow_into_a_blob(objects):
    dense = objects(Cloud(np.vstack([sphere(2000), [[0, 0, 4]]]))).xyz
    off = dense[np.linalg.norm(dense, axis=1) > 1.1]
    assert np.linalg.norm(off - (0, 0, 4), axis=1).max() < 0.5


def degenerate(kind, rng):
    count = int(rng.integers(1, 40) if kind == "tiny" else rng.integers(40, 1500))
    xyz = rng.normal(size=(count, 3))
    if kind in ("flat", "collinear"):
        xyz[:, 2 if kind == "flat" else 1 :] = 0
    if kind == "duplicated":
        xyz = xyz[rng.integers(rng.integers(1, count), size=count)]
    if kind == "outlier":
        xyz[0] *= 1e6
    if rng.random() < 0.5:
        xyz = Rotation.random(random_state=rng).apply(xyz)
    return Cloud((xyz + rng.integers(-3, 4, 3)) * 10.0 ** rng.integers(-2, 2))


KINDS = ["tiny", "flat", "collinear", "duplicated", "outlier"]


@pytest.fixture(params=list(product(KINDS, SEEDS)), ids=str)
def cloud_and_ratio(request):
    kind, seed = request.param
    rng = np.random.default_rng(seed)
    return degenerate(kind, rng), int(rng.integers(2, 17))


@pytest.mark.filterwarnings("error")
def test_a_degenerate_object_gives_finite_points_or_the_reason(cloud_and_ratio):
    cloud, ratio = cloud_and_ratio
    upsampler = Upsampler.load("pugan-object", ratio=ratio)
    if len(np.unique(cloud.xyz, axis=0)) < spread.FEWEST_POINTS:
        with pytest.raises(ValueError, match="distinct points"):
            upsampler(cloud)
        return
    dense = upsampler(cloud)
    assert len(dense) == ratio * len(cloud)
    assert np.isfinite(dense.xyz).all()


def test_an_empty_object_stays_empty(objects):
    assert len(objects(Cloud(np.empty((0, 3))))) == 0


@pytest.mark.filterwarnings("error")
def test_a_degenerate_scan_keeps_its_points_and_gains_only_finite_ones(cloud_and_ratio):
    cloud, ratio = cloud_and_ratio
    dense = Upsampler.load("pugan-scan", ratio=ratio, min_spacing=0, min_confidence=0)(cloud)
    assert dense.xyz[~dense.generated].tobytes() == cloud.xyz.tobytes()
    assert len(dense) <= ratio * len(cloud)
    assert np.isfinite(dense.xyz).all()


def rosette():
    """Directions as a Livox's two prisms sweep them."""
    time = np.linspace(0, 1, 10_000)
    swept = 13 * (np.exp(2j * np.pi * 31.3 * time) + np.exp(-2j * np.pi * 19.7 * time))
    return swept.real, swept.imag


# Azimuths and elevations in degrees, the distance of a board, and the settings.
PATTERNS = {
    "16 beams": (np.mgrid[-30:30:0.2, -15:16:2], 5, {}),
    "32 beams": (np.mgrid[-30:30:0.33, -20:20:1.33], 8, {}),
    "64 beams": (np.mgrid[-30:30:0.18, -12:12:0.4], 15, {}),
    "128 beams": (np.mgrid[-30:30:0.35, -22:22:0.35], 20, {}),
    "livox": (rosette(), 15, {}),
    "camera": (np.mgrid[-30:30:0.5, -22:22:0.5], 1.5, {"min_spacing": 0.01}),
}


def board_and_wall(pattern):
    """A cloud whose intensity is the depth of the surface that each point lies on."""
    angles, near, settings = PATTERNS[pattern]
    azimuth, elevation = np.radians(angles).reshape(2, -1)
    rays = np.column_stack(
        [np.ones(len(azimuth)), np.tan(azimuth), np.tan(elevation) / np.cos(azimuth)]
    )
    depth = near * np.where((np.abs(rays[:, 1:]) < 0.13).all(axis=1), 1, 1.5)
    return Cloud(rays * depth[:, None], intensity=depth), near, settings | {"up": (0, 0, 1)}


@pytest.mark.parametrize("ratio", [2, 4, 16])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_scan_gets_no_veil_and_no_thicker_rings(pattern, ratio):
    cloud, _, settings = board_and_wall(pattern)
    cloud = cloud[np.random.default_rng(0).permutation(len(cloud))]
    upsampler = Upsampler.load("pugan-scan", ratio=ratio, **settings)
    dense = upsampler(cloud)
    new = dense[dense.generated]
    assert len(new) > 0.5 * (ratio - 1) * len(cloud)
    error = np.abs(new.xyz[:, 0] - new.intensity) / new.intensity
    assert np.quantile(error, 0.99) < 0.015
    assert error.max() < 0.08
    clearance = KDTree(cloud.xyz).query(new.xyz)[0]
    too_near = clearance < 0.5 * upsampler.settings.min_spacing / ratio
    # Where a rosette's stroke runs upward, a gap lies along it and not between two strokes.
    assert too_near.mean() < (0.15 if pattern == "livox" else 0.01)


def test_sorting_a_large_scan_changes_neither_places_nor_fields(monkeypatch):
    cloud, _, settings = board_and_wall("16 beams")
    rng = np.random.default_rng(0)
    cloud = Cloud(cloud.xyz + rng.normal(0, 0.001, cloud.xyz.shape), cloud.intensity)
    cloud = cloud[rng.permutation(len(cloud))]
    upsampler = Upsampler.load("pugan-scan", ratio=4, **settings)
    plain = upsampler(cloud)
    monkeypatch.setattr(fill, "FITS_IN_CACHE", 0)
    dense = upsampler(cloud)
    np.testing.assert_array_equal(dense.xyz[~dense.generated], cloud.xyz)
    assert len(dense) == pytest.approx(len(plain), rel=0.01)
    apart, nearest = KDTree(plain.xyz).query(dense.xyz[dense.generated])
    assert np.quantile(apart, 0.95) < 0.01
    assert (dense.intensity[dense.generated] == plain.intensity[nearest]).mean() > 0.99


def test_a_camera_gets_denser_across_as_well_as_upward():
    cloud, near, settings = board_and_wall("camera")
    dense = Upsampler.load("pugan-scan", ratio=9, **settings)(cloud)
    wall = dense.xyz[(dense.intensity > near) & (np.abs(dense.xyz[:, 1:] - 0.55) < 0.2).all(axis=1)]
    pixel = 1.5 * near * np.radians(0.5)
    assert np.median(KDTree(wall).query(wall, 2)[0][:, 1]) > pixel / 4
