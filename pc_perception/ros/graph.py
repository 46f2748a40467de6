"""What the ROS graph says about cloud topics, and about why one might be silent."""

from rclpy.node import Node
from rclpy.topic_endpoint_info import TopicEndpointInfo

from pc_perception.io.pointcloud2 import CLOUD_TYPE
from pc_perception.ros.settings import CLOUD_TOPICS, SEGMENTING_TOPICS, UPSAMPLING_TOPICS
from pc_perception.settings import STAGES

# What the graph calls a node between the discovery of its publisher and of itself.
UNKNOWN_NODE = "_NODE_NAME_UNKNOWN_"
# What these drivers publish out of the box, in place of clouds.
LIVOX_TYPE, REALSENSE_TOPIC = "/msg/CustomMsg", "/depth/image_rect_raw"


def foreign_cloud_topics(node: Node) -> list[str]:
    """Those on which something other than a node of this package publishes."""
    return sorted(
        topic
        for topic, types in node.get_topic_names_and_types()
        if CLOUD_TYPE in types
        and not all(_is_ours(node, topic, each) for each in cloud_publishers(node, topic))
    )


def cloud_publishers(node: Node, topic: str) -> list[TopicEndpointInfo]:
    publishers = node.get_publishers_info_by_topic(topic)
    return [each for each in publishers if each.topic_type == CLOUD_TYPE]


def why_no_clouds(node: Node, topic: str) -> str:
    """For a topic with no cloud publisher, or for none chosen yet."""
    others = foreign_cloud_topics(node)
    types = {each.topic_type for each in node.get_publishers_info_by_topic(topic)} if topic else ()
    if types:
        reason = f"{topic} has the type {', '.join(sorted(types))}, not {CLOUD_TYPE}"
    elif topic:
        reason = f"waiting for a publisher on {topic}"
    elif len(others) > 1:
        return f"there are several cloud topics; set input_topic to one of {', '.join(others)}"
    else:
        reason = "waiting for a PointCloud2 topic to appear"
    if others:
        return f"{reason}; there are clouds on {', '.join(others)}"
    for name, kinds in node.get_topic_names_and_types():
        if any(kind.startswith("livox") and kind.endswith(LIVOX_TYPE) for kind in kinds):
            return f"{reason}; for clouds on {name}, set the Livox driver's xfer_format to 0"
        if name.endswith(REALSENSE_TOPIC):
            return f"{reason}; {name} has images, and a RealSense needs pointcloud.enable:=true"
    return reason


def _is_ours(node: Node, topic: str, publisher: TopicEndpointInfo) -> bool:
    folder, _, leaf = topic.rpartition("/")
    if leaf not in CLOUD_TOPICS:
        return False
    # A node that was renamed still shows by its set of topics.
    family = UPSAMPLING_TOPICS if leaf in UPSAMPLING_TOPICS else SEGMENTING_TOPICS
    is_whole = all(node.count_publishers(f"{folder}/{each}") for each in family)
    return is_whole or publisher.node_name in (*STAGES, UNKNOWN_NODE)
