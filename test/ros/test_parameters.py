import numpy as np
from rcl_interfaces.srv import DescribeParameters, ListParameters

from pc_perception import Pipeline
from pc_perception.io.pointcloud2 import decode


def test_every_parameter_is_described_with_its_range(probe):
    probe.start("pipeline", autostart=False)
    names = set(probe.call(ListParameters, "pipeline/list_parameters").result.names)
    names -= {"use_sim_time", "start_type_description_service"}
    answer = probe.call(DescribeParameters, "pipeline/describe_parameters", names=list(names))
    described = {each.name: each for each in answer.descriptors}
    assert len(described) > 20 and all(each.description for each in described.values())
    assert described["ratio"].integer_range[0].to_value == 16
    assert described["min_confidence"].floating_point_range[0].to_value == 1
    assert "instance" in described["colour"].additional_constraints


def test_a_bad_value_is_refused_with_the_reason_and_changes_nothing(probe):
    node = probe.start("pipeline")
    for name, value, reason in [
        ("ratio", 99, "16"),
        ("ratio", 2.5, "int"),
        ("ratio", None, "cannot be deleted"),
        ("max_range", -5, "from 0.1"),
        ("max_range", float("nan"), "max_range"),
        ("colour", "plaid", "one of class"),
        ("up", [0, 0, 0], "direction"),
        ("input_topic", "two words", "not a valid name"),
        ("input_topic", "dense", "own outputs"),
        ("free_classes", ["raod"], "the model has car"),
        ("model", "jsis3d-lidar", "clean up first"),
        ("sensor", "depth", "read-only"),
    ]:
        before = node.get_parameter(name).value
        assert reason in probe.set("pipeline", **{name: value})
        assert node.get_parameter(name).value == before


def test_settings_change_while_the_node_runs(probe, pipeline, small_scan):
    probe.start("pipeline")
    points, heard = probe.connected(probe.publisher()), probe.listen("labelled")
    changes = {"ratio": 2, "max_range": 30, "up": [0, 0, 1], "threads": 1}
    assert not probe.set("pipeline", **changes)
    answer = decode(probe.served(points, heard, small_scan))
    expected = Pipeline.load("lidar", **changes)(small_scan)
    np.testing.assert_equal([answer.xyz, answer.label], [expected.xyz, expected.label])

    assert not probe.set("pipeline", ratio=3, max_range=250, up="", colour="instance")
    answer = decode(probe.served(points, heard, small_scan))
    np.testing.assert_array_equal(answer.xyz, pipeline(small_scan).xyz)
    assert len(np.unique(answer.rgb, axis=0)) == len(np.unique(answer.instance))

    assert not probe.set("pipeline", max_points=1000)
    probe.send(points, small_scan)
    probe.says("pipeline", "max_points is 1,000")


def test_a_mistyped_parameter_gets_a_suggestion(probe, capfd):
    probe.start("upsample", autostart=False, ration=2, robot_description="another node's")
    (line,) = capfd.readouterr().err.splitlines()
    assert "did you mean 'ratio'" in line
