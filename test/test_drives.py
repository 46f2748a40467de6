import numpy as np
import pytest

from pc_perception.classes import STREET_LABEL
from pc_perception.io import kitti
from pc_perception.io.drives import find_drive, read_poses
from pc_perception.io.recording import open_recording


def make_scans(folder, numbers):
    folder.mkdir(parents=True)
    for number in numbers:
        np.ones((3, 4), np.float32).tofile(folder / f"{number:06}.bin")


def test_a_raw_drive_is_found_from_any_folder_above_it(tmp_path):
    folder = tmp_path / "day/drive/velodyne_points/data"
    make_scans(folder, [0, 1])
    stamps = b"\xef\xbb\xbf2011-09-26 13:04:59.950000123\r\n2011-09-26 13:05:00.075000123\r\n\r\n"
    (folder.parent / "timestamps.txt").write_bytes(stamps)
    for start in folder, *folder.parents[:4]:
        assert [scan.stamp - 1317042299950000123 for scan in find_drive(start)] == [0, 125_000_000]


def test_odometry_times_follow_the_scans_names(tmp_path):
    make_scans(tmp_path / "velodyne", [0, 2])
    (tmp_path / "times.txt").write_text("0.0e+00\n1.0e-01\n2.5e-01\n")
    assert [scan.seconds for scan in find_drive(tmp_path)] == [0, 0.25]
    (tmp_path / "times.txt").write_text("0.0\n")
    with pytest.raises(ValueError, match=r"no valid time for 000002\.bin"):
        find_drive(tmp_path)


def test_several_drives_are_listed_and_none_is_guessed(tmp_path):
    for sequence in "00", "01":
        make_scans(tmp_path / sequence / "velodyne", [0])
    with pytest.raises(ValueError, match=r"(?s)several drives.*00.*01"):
        find_drive(tmp_path)


def test_a_moving_and_a_parked_car_with_one_number_are_two_objects(tmp_path):
    make_scans(tmp_path / "velodyne", [0])
    (tmp_path / "labels").mkdir()
    np.array([1 << 16 | 10, 1 << 16 | 252, 60], "<u4").tofile(tmp_path / "labels/000000.label")
    cloud, _ = kitti.read_labelled_scan(tmp_path / "velodyne/000000.bin")
    assert cloud.label.tolist() == [STREET_LABEL[name] for name in ("car", "car", "road")]
    assert cloud.instance.tolist() == [2, 1, 0]


def test_a_drive_with_too_few_poses_is_played_without_any(tmp_path, caplog):
    make_scans(tmp_path / "velodyne", [0, 1])
    (tmp_path / "poses.txt").write_text("1 0 0 0 0 1 0 0 0 0 1 0")
    assert [frame.pose for frame in open_recording(tmp_path).frames()] == [None, None]
    assert "no valid pose for 000001.bin" in caplog.text


@pytest.mark.parametrize("place", ["sequences/04/poses.txt", "poses/04.txt"])
@pytest.mark.parametrize("calibration", ["P0: 1 2", "Tr: 0 -1 0 0 0 0 -1 0 1 0 0 0"])
def test_the_cameras_poses_become_the_lidars(tmp_path, place, calibration):
    make_scans(tmp_path / "sequences/04/velodyne", [0, 1])
    (tmp_path / "sequences/04/calib.txt").write_text(calibration)
    assert read_poses(find_drive(tmp_path)) is None
    (tmp_path / place).parent.mkdir(exist_ok=True)
    (tmp_path / place).write_text("1 0 0 0 0 1 0 0 0 0 1 0\r\n1 0 0 0.5 0 1 0 0 0 0 1 2\r\n")
    np.testing.assert_allclose(read_poses(find_drive(tmp_path))[1, :3, 3], (2, -0.5, 0))
