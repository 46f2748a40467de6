"""One cloud of a file, a folder or a bag, in a window or a PNG."""

from itertools import islice
from pathlib import Path

import numpy as np

from pc_perception.classes import (
    INSTANCE_PALETTE,
    ROOM_CLASSES,
    ROOM_LABEL,
    STREET_CLASSES,
    PointClass,
    instance_shade,
    object_labels,
)
from pc_perception.cloud import Cloud
from pc_perception.io.recording import open_recording
from pc_perception.io.whole import check_free, written_whole
from pc_perception.offline.run import processed
from pc_perception.offline.settings import ViewSettings
from pc_perception.settings import PipelineSettings

MOST_CLASSES = 2**16


def view(
    source: Path,
    out: Path | None,
    settings: ViewSettings,
    models: PipelineSettings,
    is_model_named: bool,
) -> None:
    if out:
        if out.suffix.lower() != ".png":
            raise ValueError(f"--out must be a .png, not {out.name}")
        check_free(out, settings.overwrite)
    recording = open_recording(source, settings.input_topic)
    if settings.index >= len(recording.names):
        raise ValueError(f"the last --index of {source} is {len(recording.names) - 1}")
    cloud = next(islice(recording.frames(), settings.index, None)).read()

    # Only now, so that a bad input is refused without waiting for them.
    from pc_perception.mounting import Mounting
    from pc_perception.viewing.scene import Scene

    if out is None:
        from pc_perception.viewing.window import Window, check_display

        check_display()
    if _needs_processing(cloud, settings.colour):
        from pc_perception.stages import load_stage

        stage = load_stage("pipeline" if cloud.generated is None else "segment", models)
        (cloud, mounting), classes = processed(stage, cloud), stage.classes
    else:
        mounting = Mounting.estimate(cloud, models)
        classes = classes_of(cloud, models.model if is_model_named else None)

    title = source.name if len(recording.names) == 1 else f"{source.name}, cloud {settings.index}"
    scene = Scene(title, cloud, classes, mounting)
    scene.shows_boxes, colouring = settings.boxes, settings.colour or scene.colourings[0]
    scene.colour_by(colouring)
    if out is None:
        Window(scene, colouring).show()
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(out) as partial:
        scene.figure().savefig(partial, format="png")
    print(f"Wrote {out}.")


def _needs_processing(cloud: Cloud, colour: str | None) -> bool:
    if cloud.label is not None or colour == "input":
        return False
    return cloud.generated is None or colour in ("class", "instance")


def classes_of(cloud: Cloud, model: str | None) -> tuple[PointClass, ...]:
    """Files do not name their classes. Unless `model` or the objects tell, they get numbers."""
    if cloud.label is None:
        return ()
    largest = int(cloud.label.max(initial=0))
    if model:
        from pc_perception.segmentation.segmenter import load_network

        if largest >= len(classes := tuple(load_network(model).config.classes)):
            raise ValueError(f"the cloud has label {largest}, which {model} lacks")
        return classes
    if cloud.instance is not None and largest < len(STREET_CLASSES):
        labels, has_id = cloud.label[cloud.label > 0], cloud.instance[cloud.label > 0] > 0
        # A room shows a floor or walls, which have ids. A street shows a road, which has none.
        is_shell = np.isin(labels, [ROOM_LABEL["floor"], ROOM_LABEL["wall"]])
        has_shell = (is_shell & has_id).sum() > len(labels) / 20
        if largest < len(ROOM_CLASSES) and has_shell and has_id.mean() > 0.5:
            return ROOM_CLASSES
        is_background = ~object_labels(STREET_CLASSES)[labels]
        if is_background.any() and not has_id[is_background].any():
            return STREET_CLASSES
    if largest > MOST_CLASSES:
        raise ValueError(f"the cloud's label {largest:,} is no class")
    colours = INSTANCE_PALETTE[instance_shade(np.arange(largest + 1))].tolist()
    return tuple(PointClass(f"class {n}", tuple(colour)) for n, colour in enumerate(colours))
