"""`tfds:NAME`: a data set of TensorFlow Datasets, whose stored images go through the same decoder as files."""

import contextlib
import functools
import importlib.util
import io
import struct
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from repjax import hosts
from repjax.config import InputSpec
from repjax.data import boxes, image_files, video
from repjax.data.items import NO_CLASS, Item, Part, Source
from repjax.errors import RepjaxError, listing, one_line, unknown

# Gives one serialised example.
_Record = Callable[[], bytes]

_SPLITS = {"train": ("train",), "test": ("test", "validation")}


def open_data_set(name: str, part: Part, spec: InputSpec) -> Source:
    # Where hosts share a disk, the others then find it prepared.
    hosts.from_leader(lambda: _prepared(name, spec) and None)
    builder = _prepared(name, spec)
    features, splits = builder.info.features, list(builder.info.splits)
    media, label = _media_key(builder, spec), _label_key(builder.info)
    names = features[label].names if label else []
    if spec.boxes and "bbox" not in features:
        raise RepjaxError(f"the model crops to boxes, but tfds:{name} has none; use a folder with a {boxes.FILE}")

    def class_of(record: _Record) -> str:
        number = _parsed(record)[label].int64_list.value[0] if label else -1
        return NO_CLASS if number < 0 else names[number]

    candidates = splits if len(splits) == 1 else [split for split in _SPLITS[part] if split in splits]
    if not candidates:
        raise RepjaxError(f"tfds:{name} has no {part} split; it has: {listing(splits)}")
    # Some data sets keep the labels of their test split secret.
    labelled = (split for split in candidates if class_of(next(_records(builder, split))) != NO_CLASS)
    split = next(labelled, candidates[0])
    records = list(_records(builder, split))
    blocks = [records[start : start + 1024] for start in range(0, len(records), 1024)]
    classes = hosts.shared(blocks, lambda own: map(class_of, own))
    items = [
        Item(f"tfds:{name}/{split}/{index}", each, functools.partial(_decode, record, media, spec))
        for index, (record, each) in enumerate(zip(records, classes, strict=True))
    ]
    has_parts = all(set(each) & set(splits) for each in _SPLITS.values())
    return Source(f"tfds:{name}", items, frozenset(names or [NO_CLASS]), has_parts)


def _prepared(name: str, spec: InputSpec) -> Any:
    with contextlib.redirect_stdout(sys.stderr):  # Standard output is for results.
        return _prepare(name, spec)


def _prepare(name: str, spec: InputSpec) -> Any:
    try:
        builder = tfds.builder(name)
    except tfds.core.DatasetNotFoundError:
        raise unknown("TFDS data set", name, tfds.list_builders(with_community_datasets=False)) from None
    except Exception as error:
        raise _explained(name, error) from error
    _media_key(builder, spec)
    if not builder.is_prepared():
        # Known before a long download: all of TFDS's own builders use TensorFlow.
        if type(builder).__module__.startswith(tfds.__name__) and not importlib.util.find_spec("tensorflow"):
            raise _explained(name, ImportError("No module named 'tensorflow'"))
        try:
            builder.download_and_prepare(file_format="array_record")
        except Exception as error:
            raise _explained(name, error) from error
    return builder


def _explained(name: str, error: Exception) -> RepjaxError:
    """A builder is other people's code, and can raise anything."""
    if isinstance(error, ImportError) and "No module named 'tensorflow'" in str(error):
        return RepjaxError(f"tfds:{name} takes TensorFlow; install repjax with its extra: '.[tfds]'")
    return RepjaxError(f"TFDS cannot prepare {name}: {one_line(error)}")


def _media_key(builder: Any, spec: InputSpec) -> str:
    if spec.clips:
        raise RepjaxError("a video detector cannot read TFDS; pass a folder of clips")
    kind, usual = (tfds.features.Video, "video") if spec.frames else (tfds.features.Image, "image")
    if (key := _key_of(builder.info, kind, usual)) is None:
        raise RepjaxError(f"tfds:{builder.name} has no {usual} feature, but: {listing(builder.info.features)}")
    if builder.info.features[key].np_dtype == np.float32:  # TFDS stores their bits as four 8-bit channels.
        raise RepjaxError(f"tfds:{builder.name} holds floats of no known scale; scale them to [0, 1] in a .npy file")
    return key


def _label_key(info: Any) -> str | None:
    # COIL-100's supervised label is the angle of view, but its classes are the objects.
    return _key_of(info, tfds.features.ClassLabel, "object_id", "label")


def _key_of(info: Any, kind: type, *usual: str) -> str | None:
    keys = [key for key, feature in info.features.items() if isinstance(feature, kind)]
    return next((key for key in [*usual, *(info.supervised_keys or ()), *keys] if key in keys), None)


def _records(builder: Any, split: str) -> Iterator[_Record]:
    if (builder.info.file_format or tfds.core.FileFormat.TFRECORD) == tfds.core.FileFormat.TFRECORD:
        for path in builder.info.splits[split].filepaths:
            yield from _tf_records(path)
    else:
        source = builder.as_data_source(split, deserialize_method=tfds.decode.DeserializeMethod.RAW_BYTES)
        yield from (functools.partial(source.__getitem__, index) for index in range(len(source)))


def _tf_records(path: Any) -> Iterator[_Record]:
    """TensorFlow reads these files only in order. A record is its length, a checksum, its bytes and a checksum."""

    def read(start: int, length: int) -> bytes:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(length)

    size = path.stat().length
    with path.open("rb") as file:
        while header := file.read(12):
            (length,) = struct.unpack("<Q", header[:8].ljust(8))
            yield functools.partial(read, file.tell(), min(length, size))
            file.seek(file.tell() + min(length, size) + 4)


def _parsed(record: _Record) -> Mapping[str, Any]:
    from tensorflow_datasets.proto import tf_example_pb2

    try:
        return tf_example_pb2.Example.FromString(record()).features.feature
    except Exception as error:  # Protocol buffers and ArrayRecord have no common error.
        raise RepjaxError(f"TFDS's files are damaged ({one_line(error)}); delete them, to prepare them anew") from error


def _decode(record: _Record, key: str, spec: InputSpec) -> np.ndarray:
    features = _parsed(record)
    pictures = features[key].bytes_list.value

    def picture(index: int) -> np.ndarray:
        return image_files.decode(io.BytesIO(pictures[index]))

    if spec.frames:
        return video.from_frames(len(pictures), picture, spec)
    if not spec.boxes:
        return picture(0)
    pixels = picture(0)
    top, left, bottom, right = np.round(np.multiply(features["bbox"].float_list.value, 2 * pixels.shape[:2]), 2)
    return boxes.crop(pixels, (left, top, right - left, bottom - top))
