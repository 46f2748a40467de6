from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from drivers import CODES, DRIVERS, XYZ, columns_of, message

from pc_perception import Cloud
from pc_perception.io.pointcloud2 import decode
from pc_perception.io.records import pack_colour

POINTS = np.arange(36, dtype=np.float32).reshape(12, 3)
PLAIN = columns_of(POINTS)
ORANGE = [[255, 128, 1]] * 12


@pytest.mark.parametrize("driver", DRIVERS)
def test_every_driver_gives_the_labels_of_the_clean_scan(driver, pipeline, scan):
    point_step, fields, no_return = DRIVERS[driver]
    rng, ahead = np.random.default_rng(0), scan[scan.xyz[:, 0] > 8]
    bright, rgb = np.rint(255 * ahead.intensity), rng.integers(0, 256, (len(ahead), 3), np.uint8)
    is_camera = "rgb" in fields
    clean = Cloud(ahead.xyz, None if is_camera else bright, rgb if is_camera else None)

    rows = np.sort(rng.choice(32 * 1024, len(clean), replace=False))
    xyz, intensity = np.full((32 * 1024, 3), no_return, float), np.zeros(32 * 1024)
    packed = np.zeros(32 * 1024, np.float32)
    xyz[rows], intensity[rows], packed[rows] = clean.xyz, bright, pack_colour(rgb)
    columns = columns_of(xyz, intensity=intensity, i=intensity, rgb=packed)
    sent = message(columns, point_step, fields, height=32)
    np.testing.assert_equal(pipeline(decode(sent)).arrays(), pipeline(clean).arrays())


def random_layout(rng):
    kinds = {axis: rng.choice(["f4", "f8", "i2", "i4"]) for axis in "xyz"}
    kinds |= {name: rng.choice(list(CODES)) for name in ("intensity", "ring", "_", "normal")}
    fields, end = {}, 0
    for name in rng.permutation(list(kinds)):
        count, offset = int(rng.choice([0, 1, 1, 3])), end + int(rng.integers(5))
        fields[name.upper() if rng.random() < 0.2 else name] = kinds[name], offset, count
        end = offset + max(count, 1) * np.dtype(kinds[name]).itemsize
    shuffled = {name: fields[name] for name in rng.permutation(list(fields))}
    return end + int(rng.integers(9)), shuffled


def test_any_legal_layout_gives_the_same_cloud():
    for rng in map(np.random.default_rng, range(300)):
        height, width, padding = rng.integers((1, 0, 0), 6).tolist()
        xyz, bright = (
            rng.integers(-99, 99, (height * width, 3)),
            rng.integers(0, 99, height * width),
        )
        columns, order = columns_of(xyz, intensity=bright), rng.choice(["<", ">"])
        cloud = decode(message(columns, *random_layout(rng), height, padding, order))
        np.testing.assert_equal(cloud.arrays(), Cloud(xyz, bright).arrays())


def test_any_damaged_layout_gives_a_cloud_or_a_value_error():
    decoded = 0
    for rng in map(np.random.default_rng, range(500)):
        sent = message(PLAIN, *random_layout(rng), height=3, padding=2)
        part = sent if rng.random() < 0.5 else rng.choice(sent.fields)
        name = rng.choice([key for key, value in vars(part).items() if isinstance(value, int)])
        setattr(part, name, int(rng.choice([0, 1, 2, 7, 255, 2**31, 2**32 - 1])))
        with suppress(ValueError):
            assert len(decode(sent)) == sent.height * sent.width
            decoded += 1
    assert 100 < decoded < 400


@pytest.mark.parametrize("row_step", [0, 12, 9999])
def test_a_wrong_row_step_does_not_matter_if_there_is_no_padding(row_step):
    sent = vars(message(PLAIN, height=3)) | {"row_step": row_step}
    np.testing.assert_array_equal(decode(SimpleNamespace(**sent)).xyz, POINTS)


@pytest.mark.parametrize("order", "<>")
def test_colour_is_read_from_its_bits_even_where_they_spell_nan(order):
    packed = message(PLAIN | {"rgb": [0xFFFF8001] * 12}, 20, XYZ | {"rgb": ("u4", 16)}, order=order)
    packed.fields[-1].datatype = CODES["f4"]
    assert decode(packed).rgb.tolist() == ORANGE


@pytest.mark.parametrize(("kind", "white"), [("u1", 255), ("f4", 1)])
def test_colour_may_come_as_three_fields_or_three_values(kind, white):
    columns = PLAIN | dict(zip("rgb", np.transpose(ORANGE) * white / 255, strict=True))
    fields = {name: (kind, 12 + n * np.dtype(kind).itemsize) for n, name in enumerate("rgb")}
    sent = message(columns, 24, XYZ | fields)
    assert decode(sent).rgb.tolist() == ORANGE
    sent.fields[3:] = [SimpleNamespace(name="rgb", offset=12, datatype=CODES[kind], count=3)]
    assert decode(sent).rgb.tolist() == ORANGE


def test_map_coordinates_that_float32_would_round_are_refused():
    sent = message(columns_of(POINTS + np.array([0, 5_428_000.123, 0])), *DRIVERS["doubles"][:2])
    with pytest.raises(ValueError, match="too far out"):
        decode(sent)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"data": b"123"}, "cut short"),
        ({"width": 4_000_000_000}, "cut short"),
        ({"point_step": 8}, "field z ends beyond"),
        ({"height": 2, "row_step": 5}, "row_step"),
        ({"fields": message(PLAIN).fields[:2]}, "no field z"),
        ({"fields": []}, "no field x or y or z"),
        ({"fields": [SimpleNamespace(name="x", offset=0, datatype=0)]}, "unknown datatype"),
    ],
)
def test_a_malformed_message_names_its_fault(change, cause):
    with pytest.raises(ValueError, match=cause):
        decode(SimpleNamespace(**vars(message(PLAIN)) | change))


@pytest.mark.parametrize("fields", [[], message(PLAIN).fields])
def test_an_empty_message_is_an_empty_cloud(fields):
    empty = vars(message(PLAIN)) | {"width": 0, "data": b"", "fields": fields}
    assert len(decode(SimpleNamespace(**empty))) == 0
