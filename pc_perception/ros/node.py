"""The lifecycle node that `pipeline`, `upsample` and `segment` all are."""

import gc
from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.msg import SetParametersResult
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter

from pc_perception.presets import preset_settings
from pc_perception.resources import shipped_names
from pc_perception.ros import parameters
from pc_perception.ros.memory import ready_for_frames
from pc_perception.ros.outputs import Outputs
from pc_perception.ros.settings import NAMESPACE, StartSettings, TopicSettings
from pc_perception.ros.stream import Stream
from pc_perception.settings import PipelineSettings
from pc_perception.stages import Stage, load_stage

SUCCESS, FAILURE = TransitionCallbackReturn.SUCCESS, TransitionCallbackReturn.FAILURE
CONFIGURED_BY = TopicSettings, PipelineSettings


class CloudNode(LifecycleNode):
    """Configuring loads the models and creates the publishers; activating subscribes."""

    def __init__(self, name: str, namespace: str = NAMESPACE, **options: Any) -> None:
        super().__init__(name, namespace=namespace, **options)
        self._stage_name = name
        self._configured: tuple[Stage, Outputs] | None = None
        self._stream: Stream | None = None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)

        parameters.declare(self, StartSettings(), read_only=True)
        self._start = parameters.read(self, StartSettings)
        parameters.declare(self, TopicSettings())
        parameters.declare(self, _defaults(self._start))
        self.add_on_set_parameters_callback(self._check_parameters)
        service = self._service_change_state
        service.callback = self._refusing_invalid_transitions(service.callback)

    def autostart(self) -> None:
        """Done here, because transitions that a launch file requests race with discovery."""
        if self._start.autostart and self.trigger_configure() == SUCCESS:
            self.trigger_activate()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        try:
            colour = parameters.read(self, TopicSettings).colour
            stage = load_stage(self._stage_name, parameters.read(self, PipelineSettings))
            self.get_logger().info("warming up; the very first start compiles for a minute")
            stage.warm_up()
            self._configured = stage, Outputs(self, stage.upsamples, stage.classes, colour)
            ready_for_frames()
        except Exception as error:  # rclpy would swallow it without a word.
            self.get_logger().error(f"cannot configure: {error}")
            return FAILURE
        return SUCCESS

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        assert self._configured is not None
        stage, outputs = self._configured
        try:
            topic = parameters.read(self, TopicSettings).input_topic
            self._stream = Stream(self, topic, stage, outputs, self._diagnostics)
        except Exception as error:
            self.get_logger().error(f"cannot activate: {error}")
            return FAILURE
        outputs.announce_classes()
        self.get_logger().info("active")
        return SUCCESS

    def on_deactivate(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        if self._stream is not None:
            self._stream.close()
        self._stream = None
        return SUCCESS

    def on_cleanup(self, state: LifecycleState | None) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        if self._configured is not None:
            self._configured[1].close()
            gc.unfreeze()
        self._configured = None
        return SUCCESS

    on_shutdown = on_error = on_cleanup

    def destroy_node(self) -> None:
        self.on_cleanup(None)
        super().destroy_node()

    def _check_parameters(self, changed: list[Parameter]) -> SetParametersResult:
        changes = {parameter.name: parameter.value for parameter in changed}
        try:
            for kind in CONFIGURED_BY:
                parameters.read(self, kind, changes)
                if self._configured and any(each.name in changes for each in fields(kind)):
                    raise ValueError("it is read when configuring; deactivate and clean up first")
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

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


def _defaults(start: StartSettings) -> PipelineSettings:
    """The preset's settings. Shipped models are named for their method, as `jsnet-lidar` is."""
    preset = preset_settings(start.sensor)
    if start.method == "jsnet":
        return preset
    if preset.model not in shipped_names("models", ".safetensors"):
        raise ValueError(f"{start.sensor} has its own model, which `method` cannot replace")
    return replace(preset, model=f"{start.method}-{preset.model.partition('-')[2]}")


def run_node(name: str) -> None:
    node = CloudNode(name)
    try:
        node.autostart()
        rclpy.spin(node)
    finally:
        node.destroy_node()
