"""A preset is a YAML file of settings that suit one kind of sensor."""

import os
from dataclasses import replace
from typing import Any

import yaml

from pc_perception import resources
from pc_perception.settings import PipelineSettings, make_settings


def preset_settings(
    name: str | os.PathLike[str], method: str = "jsnet", /, **overrides: Any
) -> PipelineSettings:
    """Shipped models are named for their method, as `jsnet-lidar` is."""
    settings = make_settings(PipelineSettings, read_preset(name) | overrides)
    if method == "jsnet" or "model" in overrides:
        return settings
    if settings.model not in resources.shipped_names("models", ".safetensors"):
        raise ValueError(f"{name} has its own model, which `method` cannot replace")
    return replace(settings, model=f"{method}-{settings.model.partition('-')[2]}")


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
