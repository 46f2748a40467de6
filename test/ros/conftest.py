"""Real rclpy and DDS on loopback. The nodes under test share one executor with the probe."""

import itertools
import time

import pytest
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import SetParametersAtomically
from rclpy.executors import SingleThreadedExecutor
from rclpy.parameter import Parameter
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pc_perception.ros.cloud_message import serialised_cloud
from pc_perception.ros.node import CloudNode

NUMBERS = itertools.count()


class Probe:
    """Starts nodes in a namespace of their own, feeds them and listens to them."""

    def __init__(self):
        self.namespace = f"/test_{next(NUMBERS)}"
        self.node = rclpy.create_node("probe", namespace=self.namespace)
        self.executor = SingleThreadedExecutor()
        self.executor.add_node(self.node)
        self.stamps = itertools.count(1)

    def start(self, name, **parameters):
        parameters = {"input_topic": "points"} | parameters
        overrides = [Parameter(key, value=value) for key, value in parameters.items()]
        node = CloudNode(name, self.namespace, parameter_overrides=overrides)
        self.executor.add_node(node)
        node.autostart()
        return node

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (result := condition()):
            assert time.monotonic() < deadline, "timed out"
            self.executor.spin_once(timeout_sec=0.02)
        return result

    def idle(self, seconds):
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() > end)

    def listen(self, topic, kind=PointCloud2, qos=10):
        heard = []
        self.node.create_subscription(kind, topic, heard.append, qos)
        return heard

    def publisher(self, topic="points", qos=10):
        return self.node.create_publisher(PointCloud2, topic, qos)

    def connected(self, publisher):
        self.until(publisher.get_subscription_count)
        self.idle(0.3)
        return publisher

    def send(self, publisher, cloud, frame="sensor", tenths=None):
        header = Header(frame_id=frame)
        seconds, tenths = divmod(next(self.stamps) if tenths is None else tenths, 10)
        header.stamp.sec, header.stamp.nanosec = seconds, tenths * 100_000_000
        publisher.publish(serialised_cloud(cloud, header))
        return header

    def served(self, publisher, heard, cloud, **options):
        """The answer to that cloud."""
        heard.clear()
        header = self.send(publisher, cloud, **options)
        return self.until(lambda: [each for each in heard if each.header == header])[0]

    def set(self, name, **values):
        """Why the node refused, or nothing."""
        parameters = [Parameter(k, value=v).to_parameter_msg() for k, v in values.items()]
        service = f"{name}/set_parameters_atomically"
        result = self.call(SetParametersAtomically, service, parameters=parameters).result
        assert result.successful != bool(result.reason)
        return result.reason

    def says(self, name, words):
        return self.until(lambda: words in self.diagnostics(name)["message"], seconds=20)

    def call(self, kind, service, **request):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        answer = client.call_async(kind.Request(**request))
        self.until(answer.done)
        self.node.destroy_client(client)
        return answer.result()

    def change(self, name, transition):
        request = Transition(id=getattr(Transition, f"TRANSITION_{transition.upper()}"))
        return self.call(ChangeState, f"{name}/change_state", transition=request).success

    def state(self, name):
        return self.call(GetState, f"{name}/get_state").current_state.label

    def diagnostics(self, name):
        """The next report of that node, as a dictionary."""
        heard, wanted = self.listen("/diagnostics", DiagnosticArray), f"{self.namespace}/{name}"
        status = self.until(lambda: [m.status[0] for m in heard if m.status[0].name == wanted])[0]
        return {pair.key: pair.value for pair in status.values} | {"message": status.message}


@pytest.fixture
def probe():
    rclpy.init()
    probe = Probe()
    yield probe
    for node in probe.executor.get_nodes():
        node.destroy_node()
    probe.executor.shutdown()
    rclpy.shutdown()


@pytest.fixture(scope="session")
def small_scan(scan):
    return scan[scan.xyz[:, 0] > 8]
