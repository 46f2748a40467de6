"""Prints docs/parameters.md, from the settings classes."""

from dataclasses import Field, fields

from pc_perception.ros.settings import StartSettings, TopicSettings
from pc_perception.settings import PipelineSettings

INTRODUCTION = """\
# Parameters

<!-- `make docs` writes this page, from the settings classes. -->

A bad value is refused with the reason; given at start, it stops the node. An empty string unsets
a parameter that has no default.
"""
SECTIONS = {
    StartSettings: "## At start\n\nThese are fixed once the node runs.",
    TopicSettings: "## Topics\n\nThese can change while it runs.",
    PipelineSettings: """\
## Models

These are also the keywords of `load` in Python, and options of `run` and `view`. They can change
while the node runs, but `model`, `upsampler` and `device` only while it is unconfigured. The preset
in `config/` that `sensor` names overrides the defaults: `lidar` sets `ratio` to 3, and `depth`
picks `jsnet-indoor` and shorter distances.""",
}


def row(declared: Field) -> str:
    default, limits, choices = declared.default, *map(declared.metadata.get, ("limits", "choices"))
    values = default if isinstance(default, tuple) else [] if default in (None, "") else [default]
    shown = ", ".join(f"`{str(value).lower()}`" for value in values)
    allowed = "{:,.10g} to {:,.10g}".format(*limits) if limits else ", ".join(choices or ())
    return f"| `{declared.name}` | {shown} | {allowed} | {declared.metadata['description']} |"


print(INTRODUCTION, end="")
for settings, heading in SECTIONS.items():
    print(f"\n{heading}\n\n| Parameter | Default | Range | Meaning |\n| --- | --- | --- | --- |")
    print("\n".join(map(row, sorted(fields(settings), key=lambda each: each.name))))
