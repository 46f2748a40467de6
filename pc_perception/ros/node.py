"""The lifecycle node that `pipeline`, `upsample` and `segment` all are."""

import gc
from collections.abc import Callable, Mapping
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from pc_perception.presets import preset_settings
from pc_perception.ros import parameters
from pc_perception.ros.memory import ready_for_frames
from pc_perception.ros.outputs import Outputs, cloud_topics
from pc_perception.ros.settings import NAMESPACE, StartSettings, TopicSettings
from pc_perception.ros.stream import Setup, Stream
from pc_perception.segmentation.obstacles import check_free_classes
from pc_perception.settings import PipelineSettings
from pc_perception.stages import LOADED_BY, Stage, load_stage

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE


class CloudNode(LifecycleNode):
    """Configuring loads the models and creates the publishers; activating subscribes."""

    def __init__(self, name: str, namespace: str = NAMESPACE, **options: Any) -> None:
        super().__init__(name, namespace=namespace, **options)
        self._stage_name = name
        self._setup: Setup | None = None
        self._stream: Stream | None = None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)

        parameters.declare(self, StartSettings(), read_only=True)
        self._start = parameters.read(self, StartSettings)
        parameters.declare(self, TopicSettings())
        parameters.declare(self, preset_settings(self._start.sensor, self._start.method))
        for typo in parameters.likely_typos(self):
            self.get_logger().warning(typo)
        self.add_on_set_parameters_callback(self._on_parameters)
        service = self._service_change_state
        service.callback = self._refusing_invalid_transitions(service.callback)

    def autostart(self) -> None:
        """Done here, because transitions that a launch file requests race with discovery."""
        if self._start.autostart and self.trigger_configure() == SUCCESS:
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            stage = load_stage(self._stage_name, parameters.read(self, PipelineSettings))
            topics = self._topic_settings(stage, {})
            self.get_logger().info("warming up; the very first start compiles for a minute")
            stage.warm_up()
            self._setup = Setup(stage, topics, Outputs(self, stage))
            ready_for_frames()
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(f"cannot configure: {error}")
            return FAILURE
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._stream = Stream(self, self._current_setup, self._diagnostics)
        self._current_setup().outputs.announce_classes()
        self.get_logger().info("active")
        return SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._stream is not None:
            self._stream.close(patiently=self.context.ok())
        self._stream = None
        return SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        if self._setup is not None:
            self._setup.outputs.close()
            self._setup = None
            gc.unfreeze()
            # Or the next configure would freeze this one's garbage.
            if state is not None:
                gc.collect()
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self.on_cleanup(None)
        super().destroy_node()
        # rclpy forgets this one, which keeps DDS and its shared memory alive.
        self._state_machine.destroy_when_not_in_use()

    def _current_setup(self) -> Setup:
        assert self._setup is not None
        return self._setup

    def _on_parameters(self, changed: list[Parameter]) -> SetParametersResult:
        """It applies them too, because Humble has no callback for afterwards."""
        try:
            self._apply({parameter.name: parameter.value for parameter in changed})
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _apply(self, changes: Mapping[str, Any]) -> None:
        if None in changes.values():
            raise ValueError("a parameter cannot be deleted; an empty string unsets it")
        settings = parameters.read(self, PipelineSettings, changes)
        topics = self._topic_settings(self._setup.stage if self._setup else None, changes)
        if self._setup is None:
            return
        stage, _, outputs = self._setup
        for name in LOADED_BY:
            if getattr(settings, name) != getattr(stage.settings, name):
                raise ValueError(f"{name} is read when configuring; deactivate and clean up first")
        self._setup = Setup(stage.with_settings(settings), topics, outputs)

    def _topic_settings(self, stage: Stage | None, changes: Mapping[str, Any]) -> TopicSettings:
        topics = parameters.read(self, TopicSettings, changes)
        try:
            topic = topics.input_topic and self.resolve_topic_name(topics.input_topic)
        except RuntimeError as error:
            raise ValueError(f"input_topic {topics.input_topic!r} is not a valid name") from error
        if stage and topic in map(self.resolve_topic_name, cloud_topics(stage)):
            raise ValueError(f"input_topic {topic} is one of this node's own outputs")
        if stage and stage.classes:
            check_free_classes(topics, stage.classes)
        return topics

    def _refusing_invalid_transitions(self, change_state: Callable[..., Any]) -> Callable[..., Any]:
        """rclpy raises inside the executor when asked for one, which would end the process."""

        def guarded(request: ChangeState.Request, response: ChangeState.Response) -> Any:
            try:
                return change_state(request, response)
            except RuntimeError as error:
                self.get_logger().warning(f"refused a transition: {error}")
                response.success = False
                return response

        return guarded


def run_node(name: str) -> None:
    node = CloudNode(name)
    try:
        node.autostart()
        rclpy.spin(node)
    finally:
        rclpy.try_shutdown()
        node.destroy_node()
