import threading

import numpy as np
import pytest
import yaml
from pc_perception_msgs.msg import InstanceArray, PointClassArray
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2, PointField
from visualization_msgs.msg import Marker, MarkerArray

from pc_perception import Pipeline
from pc_perception.classes import palette
from pc_perception.io.pointcloud2 import decode
from pc_perception.resources import shipped
from pc_perception.ros.cloud_message import deserialised_cloud, serialised_cloud

FLOAT, UINT32, UINT8 = PointField.FLOAT32, PointField.UINT32, PointField.UINT8


def start(probe, split):
    if split:
        probe.start("upsample")
        probe.start("segment", input_topic="dense")
    else:
        probe.start("pipeline")


def test_the_topics_carry_what_the_api_returns(probe, pipeline, small_scan):
    probe.start("pipeline")
    heard = [probe.listen("labelled"), probe.listen("dense")]
    heard += [probe.listen("instances", InstanceArray), probe.listen("markers", MarkerArray)]
    header = probe.send(probe.connected(probe.publisher()), small_scan)
    probe.until(lambda: all(heard))
    labelled, dense, instances, markers = (messages[0] for messages in heard)
    assert labelled.header == dense.header == instances.header == header

    assert {field.name: field.datatype for field in labelled.fields} == {
        **dict.fromkeys(["x", "y", "z", "intensity", "rgb", "confidence"], FLOAT),
        **{"label": UINT32, "instance": UINT32, "generated": UINT8},
    }
    assert [field.name for field in dense.fields] == ["x", "y", "z", "intensity", "generated"]
    expected = pipeline(small_scan)
    rgb = palette(pipeline.classes)[expected.label]
    np.testing.assert_equal(decode(labelled).arrays(), expected.arrays() | {"rgb": rgb})
    np.testing.assert_array_equal(decode(dense).xyz, expected.xyz)

    ids = sorted(set(expected.instance.tolist()) - {0})
    assert [instance.id for instance in instances.instances] == ids
    assert "car" in {instance.class_name for instance in instances.instances}
    assert markers.markers[0].action == Marker.DELETEALL
    assert [marker.id for marker in markers.markers[1:]] == ids


@pytest.mark.parametrize(
    ("sensor", "model"), [("lidar", "jsis3d-lidar"), ("depth", "jsis3d-indoor")]
)
def test_jsis3d_runs_live(probe, scan, sensor, model):
    near = scan[np.abs(scan.xyz - (5, 0, 0)).max(axis=1) < 4]
    probe.start("pipeline", method="jsis3d", sensor=sensor)
    heard = probe.listen("labelled")
    probe.send(probe.connected(probe.publisher()), near)
    (labelled,) = probe.until(lambda: heard)
    np.testing.assert_array_equal(
        decode(labelled).label, Pipeline.load(sensor, model=model)(near).label
    )


def test_classes_reach_a_late_subscriber(probe, segmenter):
    probe.start("segment")
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    heard = probe.listen("classes", PointClassArray, latched)
    names = [each.name for each in probe.until(lambda: heard)[0].classes]
    assert names == [each.name for each in segmenter.classes]


@pytest.mark.parametrize("split", [False, True])
def test_rviz_hears_every_topic_in_its_config(probe, small_scan, split):
    config = yaml.safe_load((shipped("config") / "pc_perception.rviz").read_text())
    start(probe, split)
    heard = {}
    for display in config["Visualization Manager"]["Displays"]:
        topic = display["Topic"]
        qos = QoSProfile(
            depth=topic["Depth"],
            reliability=ReliabilityPolicy[topic["Reliability Policy"].upper()],
            durability=DurabilityPolicy[topic["Durability Policy"].upper()],
        )
        kind = {"PointCloud2": PointCloud2, "MarkerArray": MarkerArray}[
            display["Class"].split("/")[1]
        ]
        name = topic["Value"].removeprefix("/pc_perception/")
        heard[name] = probe.listen(name, kind, qos)
    assert set(heard) == {"measured", "dense", "labelled", "markers"}
    probe.send(probe.connected(probe.publisher()), small_scan)
    probe.until(lambda: all(heard.values()))
    assert heard["measured"][0].width == len(small_scan)
    assert heard["labelled"][0].width == heard["dense"][0].width >= 2 * len(small_scan)


def test_a_slow_node_skips_to_the_newest_frame_and_counts_the_drops(probe, small_scan, monkeypatch):
    busy, go_on = threading.Event(), threading.Event()

    def stalled(*arguments):
        busy.set()
        go_on.wait(60)
        return deserialised_cloud(*arguments)

    monkeypatch.setattr("pc_perception.ros.stream.deserialised_cloud", stalled)
    probe.start("upsample")
    heard, points = probe.listen("dense"), probe.connected(probe.publisher())
    headers = [probe.send(points, small_scan)]
    probe.until(busy.is_set)
    headers += [probe.send(points, small_scan) for _ in range(4)]
    probe.until(lambda: probe.diagnostics("upsample")["received"] == "5")
    go_on.set()
    probe.until(lambda: len(heard) == 2)
    assert [message.header for message in heard] == [headers[0], headers[-1]]
    report = probe.diagnostics("upsample")
    assert (report["published"], report["dropped"]) == ("2", "3")
    assert float(report["sensor_height"]) == pytest.approx(1.73, abs=0.2)


@pytest.mark.parametrize("frame", ["", "a", "data", "seventeen_letters"])
def test_our_serialised_clouds_are_what_ros_reads(small_scan, frame):
    header = PointCloud2().header
    header.frame_id = frame
    cloud, read_header = deserialised_cloud(serialised_cloud(small_scan, header))
    assert read_header == header
    np.testing.assert_equal(cloud.arrays(), small_scan.arrays())
