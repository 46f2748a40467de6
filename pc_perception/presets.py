"""A preset is a YAML file of settings that suit one kind of sensor."""

import os
from typing import Any

import yaml

from pc_perception import resources
from pc_perception.settings import PipelineSettings, make_settings


def preset_settings(name: str | os.PathLike[str], /, **overrides: Any) -> PipelineSettings:
    return make_settings(PipelineSettings, read_preset(name) | overrides)


def read_preset(name: str | os.PathLike[str]) -> dict[str, Any]:
    """A shipped preset by name, or any by path."""
    path = resources.find(name, "config", ".yaml")
    try:
        values = yaml.safe_load(path.read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {error}") from error
    if not isinstance(values, dict | None):
        raise ValueError(f"{path} must hold lines of `setting: value`")
    return values or {}
