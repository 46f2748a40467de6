"""Cleaning model-labelled scans."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from pc_perception import Cloud
from pc_perception.classes import STREET_LABEL
from pc_perception.cli import main
from pc_perception.io import kitti
from pc_perception.training.relabelling import corrected
from pc_perception.training.simulator.lidar import Lidar
from pc_perception.training.simulator.street import make_street
from pc_perception.training.streets import training_scans

SCAN = "sequences/00/velodyne/000000.bin"


@pytest.fixture(scope="module")
def street():
    rng = np.random.default_rng(0)
    cloud, _ = Lidar(columns=1000, max_range=30).scan(make_street(rng), rng)
    cloud.xyz[::100] = 0
    return cloud


@pytest.fixture
def noisy(street, tmp_path):
    """A tenth of the background is called a sign."""
    wrong = (np.random.default_rng(0).random(len(street)) < 0.1) & (street.instance == 0)
    label = np.where(wrong, STREET_LABEL["traffic-sign"], street.label)
    scan = tmp_path / "noisy" / SCAN
    scan.parent.mkdir(parents=True)
    np.column_stack([street.xyz, street.intensity]).tofile(scan)
    kitti.write_labels(kitti.label_path(scan), replace(street, label=label))
    shutil.copytree(scan.parents[1], scan.parents[2] / "08")
    return tmp_path / "noisy"


def test_wrong_labels_go_and_objects_stay(noisy, street, tmp_path, monkeypatch):
    before, raw_before = kitti.read_labelled_scan(noisy / SCAN)
    monkeypatch.chdir(tmp_path)
    assert main(["relabel", "noisy", "--out=cleaned"]) == 0
    (scan,) = training_scans(tmp_path / "cleaned", labelled=True)
    assert not (tmp_path / "cleaned/sequences/08").exists()

    after, raw = kitti.read_labelled_scan(scan)
    assert (
        np.mean(before.label == street.label) < 0.93 < 0.97 < np.mean(after.label == street.label)
    )
    untouched = (street.instance > 0) | ~street.has_return()
    np.testing.assert_array_equal(raw[untouched], raw_before[untouched])
    np.testing.assert_array_equal(kitti.read_labelled_scan(noisy / SCAN)[1], raw_before)


@pytest.mark.parametrize(
    ("label", "instance", "probability", "expected"),
    [
        (1, 0, (0.26, 0.74, 0), 1),
        (1, 0, (0.1, 0.1, 0.8), 3),
        (1, 0, (0.1, 0.4, 0.5), 0),
        (1, 7, (0, 1, 0), 1),
        (0, 0, (0, 0.1, 0.9), 3),
        (0, 0, (0.3, 0.3, 0.4), 0),
    ],
)
def test_which_label_a_point_gets(label, instance, probability, expected):
    point = Cloud(np.ones((1, 3)), label=[label], instance=[instance])
    assert corrected(point, np.array([probability])) == [expected]


def test_no_labels_are_overwritten(noisy, capsys):
    assert main(["relabel", str(noisy), f"--out={noisy}"]) == 1
    assert "not empty" in capsys.readouterr().err


def test_a_model_of_other_classes_is_refused(noisy, tmp_path, capsys):
    assert main(["relabel", str(noisy), f"--out={tmp_path}/out", "--model=jsnet-indoor"]) == 1
    assert "classes" in capsys.readouterr().err
