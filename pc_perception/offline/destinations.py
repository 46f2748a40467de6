"""Where `run` puts its results: one file, a folder of them, or a bag."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from pc_perception.classes import PointClass
from pc_perception.cloud import Cloud
from pc_perception.io.files import FORMATS, checked_encoding, write_cloud
from pc_perception.io.recording import BAG_SUFFIXES, Frame, Recording
from pc_perception.io.records import as_labelled_topic
from pc_perception.io.whole import check_free
from pc_perception.offline.settings import RunSettings
from pc_perception.offline.share import Share

# It is given None for a frame that was bad.
Save = Callable[[Frame, Cloud | None, Sequence[PointClass]], None]


@contextmanager
def destination(
    out: Path, source: Path, recording: Recording, settings: RunSettings, share: Share
) -> Iterator[Save]:
    """It refuses before any work is done."""
    suffix = out.suffix.lower()
    is_one_file = suffix in FORMATS or (source.is_file() and not recording.is_bag and suffix)
    is_bag = settings.format == "bag" or suffix in BAG_SUFFIXES
    is_bag |= recording.is_bag and not (settings.format or is_one_file)
    if share.processes > 1 and (is_bag or recording.is_bag):
        raise ValueError("torchrun can share files between processes, but not a bag")
    if is_bag:
        from pc_perception.io.bag_writer import new_bag

        with new_bag(out, source, settings.overwrite) as bag:

            def save_to_bag(
                frame: Frame, cloud: Cloud | None, classes: Sequence[PointClass]
            ) -> None:
                bag.write_transforms(frame.transforms)
                if cloud is not None and classes:
                    whole, colour = as_labelled_topic(cloud, classes, "class")
                    bag.write_cloud("/pc_perception/labelled", frame, whole, colour)
                elif cloud is not None:
                    bag.write_cloud("/pc_perception/dense", frame, cloud)

            yield save_to_bag
        return

    paths = _one_file(out, recording) if is_one_file else _folder(out, recording, settings)
    for name in recording.names[share.of(len(recording.names))]:
        checked_encoding(paths[name], settings.encoding)
        check_free(paths[name], settings.overwrite)

    def save(frame: Frame, cloud: Cloud | None, classes: Sequence[PointClass]) -> None:
        if cloud is not None:
            paths[frame.name].parent.mkdir(parents=True, exist_ok=True)
            write_cloud(paths[frame.name], cloud, settings.encoding)

    yield save


def _one_file(out: Path, recording: Recording) -> dict[str, Path]:
    if len(recording.names) != 1:
        raise ValueError(
            f"there are {len(recording.names):,} clouds, so --out must be a folder or a bag: "
            f"try --out {out.with_suffix('')} --format {out.suffix[1:].lower()}"
        )
    if out.suffix.lower() == ".bin":
        raise ValueError(
            "a .bin cannot hold the result's labels or `generated`; a .pcd or .ply can"
        )
    return {recording.names[0]: out}


def _folder(out: Path, recording: Recording, settings: RunSettings) -> dict[str, Path]:
    if out.exists() and not out.is_dir():
        raise NotADirectoryError(f"{out} is a file, and the clouds need a folder")
    stems = {name: Path(name).stem.removesuffix(".pcd") for name in recording.names}
    # a.pcd and a.ply keep their suffixes, or they would get one name.
    is_unique = max(Counter(map(str.lower, stems.values())).values()) == 1
    suffix = settings.format or "pcd"
    return {name: out / f"{stem if is_unique else name}.{suffix}" for name, stem in stems.items()}
