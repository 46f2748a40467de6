import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pc_perception import Cloud
from pc_perception.mounting import Mounting
from pc_perception.settings import MountingSettings


def estimate(xyz, intensity=None, **settings):
    return Mounting.estimate(Cloud(xyz, intensity), MountingSettings(**settings))


@pytest.mark.parametrize("seed", range(5))
def test_the_ground_is_found_under_a_tilted_sensor(scan, seed):
    angles = np.random.default_rng(seed).uniform(-20, 20, 3) * (9, 1, 1)
    turn = Rotation.from_euler("zyx", angles, degrees=True)
    mounting = estimate(turn.apply(scan.xyz))
    assert mounting.up @ turn.apply([0, 0, 1]) > np.cos(np.radians(1))
    assert mounting.sensor_height == pytest.approx(1.73, abs=0.1)


def test_the_sensor_is_found_above_a_frame_on_the_ground(scan):
    mounting = estimate(scan.xyz + np.array([0, 0, 1.73]))
    assert mounting.sensor_origin == pytest.approx([0, 0, 1.73], abs=0.05)


def test_an_optical_frame_has_y_down(scan):
    x, y, z = scan.xyz[scan.xyz[:, 0] > 1.5 * np.abs(scan.xyz[:, 1])].T
    assert estimate(np.column_stack([-y, -z, x])).up == pytest.approx([0, -1, 0], abs=0.03)


def test_a_camera_just_above_a_table_keeps_its_origin_and_given_height():
    table = np.random.default_rng(0).uniform((-0.5, 0.3, 1.5), (0.5, 0.3, 2.5), (3000, 3))
    mounting = estimate(table, sensor_height=1.0)
    assert mounting.level(Cloud(table)).xyz[:, 2] == pytest.approx(0.7, abs=1e-3)


def test_settings_come_before_the_cloud(scan):
    settings = {"up": (0, 0, -2), "sensor_height": 3, "intensity_scale": 2}
    mounting = estimate(scan.xyz, sensor_origin=(1, 0, 0), **settings)
    levelled = mounting.level(Cloud([[1, 0, 1]], [1]))
    assert levelled.xyz[0] == pytest.approx([0, 0, 2], abs=1e-6)
    assert levelled.intensity[0] == 0.5


def test_intensity_loses_its_scale_and_a_constant_one_is_ignored(scan):
    def levelled(intensity):
        return estimate(scan.xyz, intensity).level(Cloud(scan.xyz, intensity)).intensity

    np.testing.assert_allclose(levelled(scan.intensity * 4000), levelled(scan.intensity), atol=1e-5)
    assert levelled(np.full(len(scan), 100)) is None


def test_an_up_that_is_set_stays_while_the_network_sees_sloping_ground_level():
    xyz = np.random.default_rng(0).uniform(-20, 20, (3000, 3)) * (1, 1, 0)
    xyz[:, 2] = 1.7 + 0.05 * xyz[:, 0] - 0.02 * xyz[:, 1]
    mounting = Mounting.estimate(Cloud(xyz), MountingSettings(up=(0, 0, -1)))
    assert [*mounting.up, mounting.sensor_height] == pytest.approx([0, 0, -1, 1.7], abs=1e-4)
    assert mounting.level(Cloud(xyz)).xyz[:, 2] == pytest.approx(0, abs=1e-4)


def test_point_order_does_not_matter(scan):
    shuffled = np.random.default_rng(0).permutation(scan.xyz)
    np.testing.assert_array_equal(estimate(shuffled).rotation, estimate(scan.xyz).rotation)
