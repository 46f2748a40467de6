"""The pipeline, from files or a bag to files or a bag."""

from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.io.recording import open_recording
from pc_perception.offline.destinations import destination
from pc_perception.offline.progress import Progress, explaining_a_long_wait
from pc_perception.offline.settings import RunSettings
from pc_perception.offline.share import Share
from pc_perception.offline.summary import Summary
from pc_perception.settings import PipelineSettings

if TYPE_CHECKING:
    from pc_perception.mounting import Mounting
    from pc_perception.segmentation.tracking.tracker import Tracker
    from pc_perception.stages import Stage


def run_offline(source: Path, out: Path, settings: RunSettings, models: PipelineSettings) -> None:
    recording, share = open_recording(source, settings.input_topic), Share.of_this_process()
    part = share.of(len(recording.names))
    progress = Progress(islice(recording.frames(), part.start, part.stop), part.stop - part.start)
    summary, classes = Summary(), tuple[PointClass, ...]()

    @cache
    def loaded() -> tuple["Stage", "Tracker"]:
        """Not before a cloud has been read, for torch takes seconds to import."""
        from pc_perception import Tracker
        from pc_perception.stages import load_stage

        return load_stage(settings.stage, share.adapted(models)), Tracker(share.first_id)

    with destination(out, source, recording, settings, share) as save:
        for frame in progress:
            cloud = result = None
            with progress.skipping_if_bad(frame):
                cloud = frame.read()
            if cloud is not None:
                stage, tracker = loaded()
                classes = stage.classes
                with progress.skipping_if_bad(frame):
                    result, mounting = processed(stage, cloud)
                    if classes and settings.track:
                        result = tracker(result, frame.stamp / 1e9, frame.pose, mounting)
                    summary.add(cloud, result, settings.track)
            save(frame, result, classes)
    print("\n".join(summary.lines(out, classes)))
    progress.raise_if_any_was_bad()


def processed(stage: "Stage", cloud: Cloud) -> tuple[Cloud, "Mounting"]:
    """A cloud that would come out almost untouched is refused, since nobody would want that."""
    with explaining_a_long_wait():
        result, mounting = stage(cloud)
    returns, max_range = cloud.returns().xyz, stage.settings.max_range
    if stage.minds_range and mounting.is_within(returns, max_range).sum() < len(returns) / 100:
        raise ValueError(
            f"its points lie beyond max_range, {max_range:g} m from the sensor: give them in "
            "metres, and for a map's coordinates, such as UTM, subtract the sensor's place"
        )
    return result, mounting
