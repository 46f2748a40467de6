import threading

import pytest
from rclpy.parameter import Parameter

OUTPUTS = {"pipeline": "labelled", "upsample": "dense", "segment": "labelled"}


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_node_walks_every_transition_and_works_only_while_active(probe, small_scan, name):
    probe.start(name, autostart=False)
    points, heard = probe.publisher(), probe.listen(OUTPUTS[name])
    assert probe.state(name) == "unconfigured"
    for transition, state in 2 * [
        ("configure", "inactive"),
        ("activate", "active"),
        ("deactivate", "inactive"),
        ("activate", "active"),
        ("deactivate", "inactive"),
        ("cleanup", "unconfigured"),
    ]:
        assert probe.change(name, transition)
        assert probe.state(name) == state
        outputs = probe.node.count_publishers(f"{probe.namespace}/{OUTPUTS[name]}")
        assert outputs == (state != "unconfigured")
        if state == "active":
            header = probe.send(probe.connected(points), small_scan)
            assert probe.until(lambda: heard).pop().header == header
        else:
            probe.until(lambda: not points.get_subscription_count())
            assert "worker" not in [thread.name for thread in threading.enumerate()]


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize(
    "path",
    [
        ["unconfigured_shutdown"],
        ["configure", "inactive_shutdown"],
        ["configure", "activate", "active_shutdown"],
    ],
    ids=lambda path: path[-1],
)
def test_a_node_shuts_down_from_every_state(probe, name, path):
    probe.start(name, autostart=False)
    assert all(probe.change(name, transition) for transition in path)
    assert probe.state(name) == "finalized"
    assert not probe.node.count_publishers(f"{probe.namespace}/{OUTPUTS[name]}")
    assert not probe.node.count_subscribers(f"{probe.namespace}/points")


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_error_in_a_transition_leaves_the_node_usable(probe, name, monkeypatch):
    probe.start(name, autostart=False)
    assert probe.change(name, "configure")
    with monkeypatch.context() as patch:
        patch.setattr("pc_perception.ros.outputs.Outputs.announce_classes", lambda _: 1 / 0)
        assert not probe.change(name, "activate")
    assert probe.state(name) == "unconfigured"
    assert probe.change(name, "configure")
    assert probe.change(name, "activate")


def test_an_invalid_transition_is_refused(probe):
    probe.start("upsample", autostart=False)
    assert not probe.change("upsample", "activate")
    assert probe.change("upsample", "configure")


@pytest.mark.parametrize(("content", "cause"), [(None, "neither a file"), (b"junk", "cannot load")])
def test_a_bad_model_fails_configure_with_the_reason(probe, tmp_path, capfd, content, cause):
    path = tmp_path / "mine.safetensors"
    if content:
        path.write_bytes(content)
    node = probe.start("pipeline", autostart=False, model=str(path))
    assert not probe.change("pipeline", "configure")
    assert probe.state("pipeline") == "unconfigured"
    (line,) = [line for line in capfd.readouterr().err.splitlines() if "ERROR" in line]
    assert str(path) in line
    assert cause in line

    assert node.set_parameters([Parameter("model", value="jsnet-lidar")])[0].successful
    assert probe.change("pipeline", "configure")
