import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from pc_perception.training.simulator.lidar import Lidar
from pc_perception.training.simulator.street import make_street, turned_street


def are_inside(xyz, solid, slack):
    own = Rotation.from_euler("z", -solid["yaw"]).apply(xyz - solid["centre"])
    own /= np.maximum(solid["half_size"] + slack, 1e-9)
    return (np.abs(own) <= 1).all(axis=1) & (own**2 @ solid["rounding"] <= 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_ray_ends_on_the_first_solid_in_its_way(seed):
    rng = np.random.default_rng(seed)
    street = turned_street(make_street(rng, length=30), rng.uniform(0, 7))
    street["softness"] = street["clearness"] = 0
    lidar = Lidar(beams=12, columns=40, top=25, tilt=10, max_range=25, range_noise=0)
    scan, _ = lidar.scan(street, rng)
    street["centre"][:, 2] -= lidar.height
    on_the_way = (np.linspace(0, 1, 100)[:, None, None] * scan.xyz).reshape(-1, 3)

    ends_on_its_class = np.zeros(len(scan), bool)
    for solid in street:
        assert not are_inside(on_the_way, solid, -0.002).any()
        ends_on_its_class |= are_inside(scan.xyz, solid, 0.002) & (scan.label == solid["label"])
    assert len(scan) > 200
    assert ends_on_its_class.all()
