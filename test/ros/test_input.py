"""Finding the input, matching its QoS, and saying why it is silent."""

import numpy as np
import pytest
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy, qos_profile_sensor_data
from sensor_msgs.msg import Image, LaserScan

from pc_perception.ros.node import CloudNode

RENAMED = ["--ros-args", "-r", "__node:=x"]


@pytest.fixture
def few(small_scan):
    return small_scan[np.arange(1000)]


def test_a_driver_may_start_late_and_restart_with_another_qos(probe, few):
    probe.start("upsample", input_topic="")
    heard = probe.listen("dense")
    probe.says("upsample", "waiting for a PointCloud2 topic")
    for qos in qos_profile_sensor_data, QoSProfile(depth=1), qos_profile_sensor_data:
        driver = probe.publisher("driver", qos)

        def is_matched(topic=driver.topic_name, offered=qos.reliability):
            readers = probe.node.get_subscriptions_info_by_topic(topic)
            return [each.qos_profile.reliability for each in readers] == [offered]

        probe.until(is_matched)
        probe.served(probe.connected(driver), heard, few)
        probe.node.destroy_publisher(driver)


def test_a_latched_cloud_from_before_the_start_is_served(probe, few):
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    header, heard = probe.send(probe.publisher(qos=latched), few), probe.listen("dense")
    probe.start("upsample")
    assert probe.until(lambda: heard)[0].header == header


def test_several_cloud_topics_are_listed_and_none_is_guessed(probe):
    drivers = probe.publisher("front"), probe.publisher("rear")
    probe.start("upsample", input_topic="")
    message = probe.diagnostics("upsample")["message"]
    assert all(driver.topic_name in message for driver in drivers)
    assert not any(driver.get_subscription_count() for driver in drivers)


def test_another_cloud_topic_does_not_take_over_while_the_driver_restarts(probe, few):
    driver = probe.publisher("driver")
    probe.start("upsample", input_topic="")
    heard, bystander = probe.listen("dense"), probe.publisher("costmap_voxels")
    probe.node.destroy_publisher(driver)
    probe.says("upsample", "waiting for a publisher")
    assert not bystander.get_subscription_count()
    probe.served(probe.connected(probe.publisher("renamed_driver")), heard, few)


def test_each_reason_for_silence_is_in_the_diagnostics_and_the_log(probe, capfd, monkeypatch):
    monkeypatch.setattr("pc_perception.ros.source.LONGEST_SILENCE", 0.5)
    probe.start("upsample", input_topic="scan", reliability="reliable")
    lossy = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)

    def because(words):
        probe.says("upsample", words)
        assert words in capfd.readouterr().err

    probe.node.create_publisher(Image, "camera/depth/image_rect_raw", 1)
    because("pointcloud.enable:=true")
    probe.publisher("points", lossy)
    because(f"there are clouds on {probe.namespace}/points")
    assert not probe.set("upsample", input_topic="points")
    because("incompatible QoS")
    assert not probe.set("upsample", reliability="matched")
    because("though it has a publisher")
    probe.node.create_publisher(LaserScan, "laser", 1)
    assert not probe.set("upsample", input_topic="laser")
    because("has the type sensor_msgs/msg/LaserScan")


def test_two_namespaced_pipelines_do_not_hear_each_other(probe, few):
    for robot in "a", "b":
        node = CloudNode("pipeline", f"{probe.namespace}/{robot}", cli_args=RENAMED)
        probe.executor.add_node(node)
        node.autostart()
    for robot in "a", "b":
        assert "waiting for a PointCloud2 topic" in probe.diagnostics(f"{robot}/x")["message"]
        assert not probe.set(f"{robot}/x", input_topic="points")
    heard = {robot: probe.listen(f"{robot}/labelled") for robot in "ab"}
    for robot in "ab":
        driver = probe.connected(probe.publisher(f"{robot}/points"))
        probe.served(driver, heard[robot], few, frame=robot)
    probe.idle(0.3)
    assert [[each.header.frame_id for each in heard[robot]] for robot in "ab"] == [["a"], ["b"]]
