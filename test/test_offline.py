"""`run`, `convert` and `view`, as they are called from a shell."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from made_bags import START, write_ros1_bag, write_ros1_mcap
from matplotlib.backend_bases import KeyEvent, MouseEvent
from matplotlib.image import imread
from rosbags.highlevel import AnyReader

from pc_perception import Cloud, Pipeline, Tracker, read_cloud, write_cloud
from pc_perception.classes import ROOM_CLASSES, STREET_CLASSES, PointClass
from pc_perception.cli import main
from pc_perception.io.drives import find_drive, read_poses
from pc_perception.io.recording import open_recording
from pc_perception.mounting import Mounting
from pc_perception.offline.view import classes_of
from pc_perception.settings import MountingSettings
from pc_perception.viewing.scene import Scene
from pc_perception.viewing.window import Window


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pc_perception.offline.progress.LONG_WAIT", 600)


@pytest.fixture(scope="module")
def clouds(scan):
    ahead = scan[scan.xyz[:, 0] > 10]
    return [replace(ahead, xyz=ahead.xyz - np.float32((0.5 * n, 0, 0))) for n in range(3)]


@pytest.fixture(scope="module")
def tracked(clouds, pipeline):
    tracker = Tracker()
    return [tracker(pipeline(cloud), n / 10) for n, cloud in enumerate(clouds)]


@pytest.fixture
def folder(clouds, tmp_path):
    (tmp_path / "in").mkdir()
    for name, cloud in zip(["2.ply", "9.PCD", "10.npy"], clouds, strict=True):
        write_cloud(tmp_path / "in" / name, cloud)
    (tmp_path / "in/README.txt").write_text("Three scans.")
    return tmp_path / "in"


def command(line):
    return main(line.split())


def assert_same(found, expected):
    for each, other in zip(found, expected, strict=True):
        for name in "xyz", "generated", "label", "instance":
            np.testing.assert_array_equal(getattr(each, name), getattr(other, name))


@pytest.mark.parametrize(("options", "settings"), [("", {}), ("--ratio=2", {"ratio": 2})])
def test_one_file_gives_what_the_api_gives(folder, clouds, options, settings, capsys):
    assert command(f"run in/2.ply --out=out.pcd {options}") == 0
    expected = Pipeline.load("lidar", **settings)(clouds[0])
    np.testing.assert_equal(read_cloud("out.pcd").arrays(), expected.arrays())
    (cars,) = [line for line in capsys.readouterr().out.splitlines() if line.startswith("car")]
    assert int(cars.split()[-1]) == len(set(expected.instance[expected.label == 1]) - {0})


def test_a_folder_is_tracked_in_order_and_a_bad_file_does_not_stop_it(folder, tracked, capsys):
    (folder / "11.pcd").write_text("junk")
    (folder / "1.pcd").write_text("junk")
    assert command("run in --out new/out --format ply") == 1
    assert sorted(os.listdir("new/out")) == ["10.ply", "2.ply", "9.ply"]
    assert_same([read_cloud(f"new/out/{n}.ply") for n in (2, 9, 10)], tracked)
    errors = capsys.readouterr().err
    assert "skipped 1.pcd" in errors and "2 of 5 clouds were skipped" in errors


@pytest.mark.parametrize("source", ["a.bag", "a.mcap", "ros2", "ros2.mcap", "ros2.db3"])
def test_every_kind_of_bag_gives_a_bag_with_its_stamps_and_tf(source, clouds, tracked, tmp_path):
    write_ros1_bag(tmp_path / "a.bag", clouds)
    write_ros1_mcap(tmp_path / "a.mcap", clouds)
    if source.startswith("ros2"):
        assert command(f"convert a.mcap {source}") == 0
    assert command(f"run {source} --out out") == 0
    frames = list(open_recording(tmp_path / "out").frames())
    assert_same([frame.read() for frame in frames], tracked)
    assert [(frame.stamp - START * 10**9, frame.frame_id) for frame in frames] == [
        (n * 10**8, "velo") for n in range(3)
    ]
    assert [[t.translation[0] for t in f.transforms] for f in frames] == [[0, 0], [1, 1], [2, 2]]
    links = {(each.topic, each.parent, each.child) for each in frames[0].transforms}
    assert links == {("/tf", "world", "base"), ("/tf_static", "base", "velo")}


def test_a_bag_goes_to_files_past_a_bad_cloud(clouds, tmp_path, capsys):
    write_ros1_bag(tmp_path / "a.bag", clouds, topics=["/front", "/rear"], damaged=1)
    line = "run a.bag --out out --format npy --stage upsample"
    assert command(line) == 1
    assert "/front, /rear; pick one with --input-topic" in capsys.readouterr().err
    assert command(f"{line} --input-topic rear") == 1
    assert sorted(os.listdir("out")) == ["000000.npy", "000002.npy"]
    assert read_cloud("out/000000.npy").label is None


def test_a_preferred_topic_only_picks_among_several(clouds, tmp_path):
    for topics in ["/front"], ["/front", "/rear"]:
        write_ros1_bag(path := tmp_path / f"{len(topics)}.bag", clouds[:1], topics=topics)
        assert open_recording(path, preferred_topic="rear").names == ["000000"]
        with pytest.raises(ValueError, match="pick one"):
            open_recording(path, "side", preferred_topic="rear")


def test_a_converted_ros1_bag_has_every_topic_in_the_form_that_humble_reads(clouds, tmp_path):
    write_ros1_bag(tmp_path / "a.bag", clouds)
    assert command("convert a.bag out") == 0
    (metadata,) = yaml.safe_load((tmp_path / "out/metadata.yaml").read_text()).values()
    assert (metadata["version"], metadata["storage_identifier"]) == (8, "sqlite3")
    topics = [each["topic_metadata"] for each in metadata["topics_with_message_count"]]
    qos = {each["name"]: yaml.safe_load(each["offered_qos_profiles"]) for each in topics}
    assert qos.pop("/tf_static")[0]["durability"] == 1
    assert qos == dict.fromkeys(["/tf", "/notes", "/kitti/velo/pointcloud"])
    with AnyReader([tmp_path / "out"]) as bag:
        last = {c.topic: bag.deserialize(data, c.msgtype) for c, _, data in bag.messages()}
    assert last["/notes"].note == "hello"
    assert last["/kitti/velo/pointcloud"].header.frame_id == "velo"


def test_a_converted_drive_has_its_true_stamps_and_poses(data, tmp_path):
    assert main(["convert", str(data / "kitti-raw"), "out"]) == 0
    drive, frames = find_drive(data / "kitti-raw"), list(open_recording(tmp_path / "out").frames())
    assert [frame.stamp for frame in frames] == [scan.stamp for scan in drive]
    assert frames[0].stamp == 1317042272_335337762
    transforms = [each for frame in frames for each in frame.transforms]
    np.testing.assert_allclose([t.translation for t in transforms], read_poses(drive)[:, :3, 3])
    np.testing.assert_equal(frames[-1].read().arrays(), read_cloud(drive[-1].path).arrays())


def test_nothing_is_overwritten_unasked_and_only_a_bag_gives_way_to_a_bag(folder, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "recordings").mkdir()
    (tmp_path / "recordings/monday.mcap").touch()
    (precious := tmp_path / "out/9.pcd").write_text("precious")
    for line, reason in [
        ("run in/2.ply --out out/9.pcd", "--overwrite"),
        ("run in --out out", "--overwrite"),
        ("convert in out", "--overwrite"),
        ("convert in out --overwrite", "not a ROS 2 bag"),
        ("convert in recordings --overwrite", "not a ROS 2 bag"),
        ("convert in in --overwrite", "holds the input"),
    ]:
        assert command(line) == 1
        assert reason in capsys.readouterr().err
        assert (os.listdir("out"), precious.read_text()) == (["9.pcd"], "precious")
    assert command("run in --out out --overwrite --stage segment") == 0
    assert read_cloud(precious).generated is None
    (tmp_path / "bag").mkdir()
    assert command("convert in bag") == command("convert in/2.ply bag --overwrite") == 0
    assert len(open_recording(tmp_path / "bag").names) == 1


def test_a_bag_may_have_any_name(folder, tmp_path):
    assert main(["convert", "in", "run #1?/50%25 done"]) == 0
    assert len(next(open_recording(tmp_path / "run #1?/50%25 done").frames()).read())
    assert sorted(os.listdir()) == ["in", "run #1?"]


@pytest.mark.parametrize("out", ["out.pcd", "out.mcap", "out --format bag"])
def test_an_interrupted_run_leaves_nothing(folder, monkeypatch, out):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("pathlib.Path.replace", interrupt)
    assert command(f"run in/2.ply --out {out}") == 130
    assert os.listdir() == ["in"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run missing.pcd --out a.pcd", "no file or folder"),
        ("run in/README.txt --out a.pcd", "no rows of x y z"),
        ("run in --out a.pcd", "must be a folder or a bag"),
        ("run in/2.ply --out a.las", "the formats are"),
        ("run in/2.ply --out a.bin", "cannot hold"),
        ("run in/2.ply --out a.csv --encoding binary", "is ascii"),
        ("run in/2.ply --out a.pcd --sensor typo.yaml", "did you mean 'ratio'"),
        ("run in --out out --model missing", "neither a file"),
        ("run utm.npy --out a.pcd", "UTM"),
        ("run cut.bag --out out", "cut short"),
        ("run cut.mcap --out out", "cut short"),
        ("convert in out --topic 3d", "ROS name"),
        ("view in --out a.jpg", "must be a .png"),
        ("view in --out a.png --index 3", "last --index"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(folder, clouds, tmp_path, capsys, line, cause):
    (tmp_path / "typo.yaml").write_text("ration: 2")
    write_cloud("utm.npy", Cloud(clouds[0].xyz + np.float32([456_000, 5_428_000, 0])))
    for name, write in ("cut.bag", write_ros1_bag), ("cut.mcap", write_ros1_mcap):
        write(tmp_path / name, clouds[:1])
        os.truncate(name, 9000)
    before = os.listdir()
    assert command(line) == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert cause in error
    assert os.listdir() == before


def test_torchrun_shares_a_folder_between_processes_that_need_no_ros(folder, tracked, tmp_path):
    (tmp_path / "rclpy.py").write_text("raise ImportError")
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    line = ["-m", "pc_perception", "run", "in", "--out", "out"]
    assert subprocess.check_output([*launcher, *line], text=True).count("Wrote out") == 2
    results = [read_cloud(f"out/{n}.pcd") for n in (2, 9, 10)]
    np.testing.assert_equal([each.label for each in results], [each.label for each in tracked])
    assert set(results[0].instance) & set(results[1].instance) == {0}


def share_of(picture, colour):
    return np.mean(np.abs(255 * imread(picture)[..., :3] - colour).max(axis=2) < 2)


def test_view_draws_what_each_colouring_shows(folder, tracked):
    write_cloud("result.ply", tracked[0])
    road, orange, white = (254, 50, 254), (255, 130, 30), (255, 255, 255)
    assert command("view in/2.ply --out raw.png") == command("view result.ply --out class.png") == 0
    assert share_of("class.png", road) == pytest.approx(share_of("raw.png", road), rel=0.01)
    assert share_of("class.png", road) > 0.005
    assert command("view result.ply --out class.png") == 1
    assert command("view result.ply --out generated.png --colour generated") == 0
    assert share_of("generated.png", orange) > 0.005 > share_of("generated.png", road)
    for boxes in "boxes", "no-boxes":
        assert command(f"view result.ply --out {boxes}.png --colour instance --{boxes}") == 0
    assert (imread("boxes.png") != imread("no-boxes.png")).any(axis=2).mean() > 0.001
    assert share_of("no-boxes.png", white) < 0.01


def test_view_tells_streets_from_rooms_and_numbers_other_classes(tracked):
    room = Cloud(np.ones((3, 3)), label=[2, 3, 9], instance=[1, 2, 3])
    assert classes_of(tracked[0], None) == STREET_CLASSES
    assert classes_of(room, None) == ROOM_CLASSES
    own = replace(room, label=[1, 2, 3], instance=[0, 0, 1])
    assert classes_of(own, None)[3].name == "class 3"
    assert classes_of(own, "jsnet-indoor") == ROOM_CLASSES


def test_the_window_follows_the_mouse_and_keys_and_shows_any_name_as_it_is(tracked):
    classes = [PointClass(rf"_${each.name}\x$", each.colour) for each in STREET_CLASSES]
    scene = Scene(r"$\x$", tracked[0], classes, Mounting.estimate(tracked[0], MountingSettings()))
    scene.colour_by("class")
    canvas, before = Window(scene, "class").figure.canvas, scene.camera
    canvas.draw()
    assert r"_$road\x$" in [text.get_text() for text in canvas.figure.legends[0].get_texts()]
    for name, x in ("button_press_event", 100), ("motion_notify_event", 140):
        canvas.callbacks.process(name, MouseEvent(name, canvas, x, 100, button=1))
    canvas.callbacks.process("scroll_event", MouseEvent("scroll_event", canvas, 0, 0, step=1))
    canvas.callbacks.process("key_press_event", KeyEvent("key_press_event", canvas, "c"))
    assert scene.camera.yaw == before.yaw - 10 and scene.camera.distance < before.distance
    assert "no object" in scene.colouring.legend


def test_every_real_sensor_file_runs_and_shows(data):
    for path in sorted((data / "sensors").iterdir()):
        is_camera = path.name.startswith(("kinect", "stereo"))
        out = path.stem if path.suffix == ".mcap" else f"{path.stem}.ply"
        assert main(["run", str(path), "--out", out, *["--sensor=depth"] * is_camera]) == 0
        result = next(open_recording(Path(out)).frames()).read()
        assert classes_of(result, None) == (ROOM_CLASSES if is_camera else STREET_CLASSES)
        assert len(np.unique(result.label)) > 2 and result.generated.any()
        assert command(f"view {out} --out {out}.png") == 0
        assert share_of(f"{out}.png", (18, 18, 24)) < 0.97
