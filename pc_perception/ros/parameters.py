"""ROS parameters from the settings classes."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from pc_perception.settings import Settings, SomeSettings


def declare(node: Node, defaults: Settings, read_only: bool = False) -> None:
    """Typed dynamically, so that `max_range:=50` is as good as 50.0; the class checks the value."""
    for declared in fields(defaults):
        descriptor = ParameterDescriptor(
            description=declared.metadata["description"], dynamic_typing=True, read_only=read_only
        )
        node.declare_parameter(declared.name, getattr(defaults, declared.name), descriptor)


def read(
    node: Node, kind: type[SomeSettings], changes: Mapping[str, Any] | None = None
) -> SomeSettings:
    """The node's parameters as settings, or what they would be after `changes`."""
    values = {each.name: node.get_parameter_or(each.name).value for each in fields(kind)}
    return kind(**{name: (changes or {}).get(name, value) for name, value in values.items()})
