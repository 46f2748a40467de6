"""Densify and label a PointCloud2 topic, and show the result in RViz."""

from pathlib import Path

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction
from launch_ros.actions import LifecycleNode, Node
from launch_ros.substitutions import ExecutableInPackage

PACKAGE = "pc_perception"


def flag(text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise ValueError(f"expected true or false, not {text!r}")
    return text.lower() in ("true", "1")


# Handed to the nodes. Left empty, they keep the value from `params_file`, or their default.
PARAMETERS = {
    "input_topic": (str, "The PointCloud2 topic to read. Default: the only one there is."),
    "sensor": (str, "lidar (default), depth, or the path of a preset."),
    "method": (str, "jsnet (default) or jsis3d."),
    "model": (str, "The segmentation model: a shipped name or a path."),
    "ratio": (int, "At most this many times the points come out."),
    "device": (str, "cpu (default) or cuda."),
    "fixed_frame": (str, "A TF frame that stands still, for velocities and for RViz."),
    "use_sim_time": (flag, "Take the time from /clock."),
    "autostart": (flag, "false leaves the transitions to a lifecycle manager."),
}
ARGUMENTS = {
    "split": ("false", "Run `upsample` and `segment` in place of `pipeline`."),
    "rviz": ("true", "Open RViz."),
    "bag": ("", "A KITTI drive, a folder of clouds or a bag, to play once the nodes are active."),
    "namespace": (PACKAGE, "Of the nodes and their topics."),
    "params_file": ("", "A ROS parameter file for the nodes."),
}


def start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    values = {name: kind(given[name]) for name, (kind, _) in PARAMETERS.items() if given[name]}
    files = [Path(given["params_file"]).expanduser().resolve(True)] if given["params_file"] else []
    common = {"package": PACKAGE, "namespace": given["namespace"], "output": "screen"}

    def node(name: str, **fixed: str) -> Action:
        parameters = [*files, values | fixed]
        return LifecycleNode(executable=name, name=name, parameters=parameters, **common)

    actions = []
    if given["bag"]:
        topic = values.setdefault("input_topic", "points")
        namespace = f"/{given['namespace'].strip('/')}".rstrip("/")
        topic = topic if topic.startswith("/") else f"{namespace}/{topic}"
        # The player waits for a subscriber, and a node subscribes only once it is active.
        play = [
            ExecutableInPackage("pc-perception", PACKAGE),
            "play",
            given["bag"],
            "--topic",
            topic,
        ]
        if given["fixed_frame"]:
            play += ["--fixed-frame", given["fixed_frame"]]
        if flag(given["split"]):
            play += ["--wait-for", f"{namespace}/dense"]
        actions.append(ExecuteProcess(cmd=play, name="play", output="screen"))
    if flag(given["split"]):
        actions += [node("upsample"), node("segment", input_topic="dense")]
    else:
        actions.append(node("pipeline"))
    if flag(given["rviz"]):
        arguments = [f"--fixed-frame={given['fixed_frame']}"]
        clock = {"use_sim_time": values.get("use_sim_time", False)}
        actions.append(
            Node(executable="open_rviz", arguments=arguments, parameters=[clock], **common)
        )
    return actions


def generate_launch_description() -> LaunchDescription:
    arguments = {name: ("", text) for name, (_, text) in PARAMETERS.items()} | ARGUMENTS
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])
