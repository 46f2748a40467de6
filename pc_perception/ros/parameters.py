"""ROS parameters from the settings classes."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import Field, fields
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.exceptions import InvalidParameterValueException
from rclpy.node import Node

from pc_perception.settings import Settings, SomeSettings, declared_settings


def declare(node: Node, defaults: Settings, read_only: bool = False) -> None:
    """Raises ValueError if the node was started with a bad value."""
    for declared, kind in declared_settings(type(defaults)):
        descriptor = _descriptor(declared, kind, read_only)
        try:
            node.declare_parameter(declared.name, getattr(defaults, declared.name), descriptor)
        except InvalidParameterValueException as error:
            raise ValueError(str(error)) from error
    read(node, type(defaults))


def read(
    node: Node, kind: type[SomeSettings], changes: Mapping[str, Any] | None = None
) -> SomeSettings:
    """The node's parameters as settings, or what they would be after `changes`."""
    values = {}
    for each in fields(kind):
        value = (changes or {}).get(each.name, node.get_parameter_or(each.name).value)
        # ROS has no way to unset a parameter but to delete it.
        values[each.name] = None if each.default is None and value == "" else value
    return kind(**values)


def likely_typos(node: Node) -> Iterator[str]:
    """ROS ignores unknown parameters, as a shared file may hold those of other nodes."""
    known = node.get_parameters_by_prefix("").keys()
    for name in node._parameter_overrides.keys() - known:
        for likeliest in difflib.get_close_matches(name, known, n=1, cutoff=0.8):
            yield f"there is no parameter {name!r}; did you mean {likeliest!r}?"


def _descriptor(declared: Field, kind: Any, read_only: bool) -> ParameterDescriptor:
    """Typed dynamically, so that `max_range:=50` is as good as 50.0; the class checks the value."""
    limits, choices = declared.metadata["limits"], declared.metadata["choices"]
    descriptor = ParameterDescriptor(
        description=declared.metadata["description"],
        additional_constraints=f"One of {', '.join(choices)}." if choices else "",
        dynamic_typing=True,
        read_only=read_only,
    )
    if limits:
        bounds = {"from_value": kind(limits[0]), "to_value": kind(limits[1])}
        if kind is int:
            descriptor.integer_range = [IntegerRange(**bounds)]
        else:
            descriptor.floating_point_range = [FloatingPointRange(**bounds)]
    return descriptor
