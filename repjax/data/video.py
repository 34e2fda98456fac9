"""Decoding a video: every frame, or evenly spaced ones and the optical flow at each.

The latter are `[streams, frames, size, size, 3]` uint16.
"""

import contextlib
import importlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

import numpy as np

from repjax.config import InputSpec
from repjax.data import flow, images, limits
from repjax.errors import RepjaxError

SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".webm", ".wmv"})
# FFmpeg goes by content, and a playlist named .avi would have it open other files and addresses.
_OPTIONS = {"format_whitelist": "asf,avi,matroska,mov,mpeg,mpegts", "protocol_whitelist": "none"}


def check_installed(spec: InputSpec, *, for_files: bool) -> None:
    for module in ["av"] * for_files + ["cv2"] * (spec.motion or "flow" in spec.streams):
        try:
            importlib.import_module(module)
        except ImportError as error:
            raise RepjaxError(f"reading video takes {module}; install repjax with its extra: '.[video]'") from error


def decode(file: IO[bytes], spec: InputSpec) -> np.ndarray:
    with _explained():
        expected = _count_packets(file)
        frames, count = _decode_frames(file, expected, spec)
        if count and count != expected:  # Some packets hold no frame.
            frames, count = _decode_frames(file, count, spec)
    if not count:
        raise RepjaxError("the video has no frames")
    return _streams(frames, count, spec)


def from_array(clip: np.ndarray, spec: InputSpec) -> np.ndarray:
    """`clip` is THWC."""
    return from_frames(len(clip), clip.__getitem__, spec)


def from_frames(count: int, frame: Callable[[int], np.ndarray], spec: InputSpec) -> np.ndarray:
    frames = {
        index: images.with_channels(images.resize(images.from_array(frame(index)), *spec.sides), 3)
        for index in _needed(count, spec)
    }
    return _streams(frames, count, spec)


def _chosen(count: int, spec: InputSpec) -> np.ndarray:
    """The middle of each of `spec.frames` equal parts. A short video repeats frames."""
    return (2 * np.arange(spec.frames) + 1) * count // (2 * spec.frames)


def _flow_pair(index: int, count: int) -> tuple[int, int]:
    later = min(index + 1, count - 1)
    return max(later - 1, 0), later


def _needed(count: int, spec: InputSpec) -> set[int]:
    chosen = set(_chosen(count, spec).tolist())
    return chosen.union(*(_flow_pair(index, count) for index in chosen if "flow" in spec.streams))


def _streams(frames: Mapping[int, np.ndarray], count: int, spec: InputSpec) -> np.ndarray:
    def picture(stream: str, index: int) -> np.ndarray:
        return frames[index] if stream == "rgb" else _flow_image(*(frames[each] for each in _flow_pair(index, count)))

    return np.array([[picture(stream, index) for index in _chosen(count, spec)] for stream in spec.streams])


def _flow_image(earlier: np.ndarray, later: np.ndarray) -> np.ndarray:
    """Motion to the right, motion down and speed as three channels, with mid-grey for none."""
    motion = flow.between(earlier, later)
    return flow.as_pixels(np.dstack([motion, np.linalg.norm(motion, axis=2)]))


class Frames:
    """Every frame of a video file, at full size. Reading them in order decodes each once."""

    def __init__(self, open_file: Callable[[], IO[bytes]]) -> None:
        self._open_file, self._lock = open_file, threading.Lock()
        with _explained(), open_file() as file:
            _count_packets(file)
        self.count = sum(1 for _ in self._decoded())
        if not self.count:
            raise RepjaxError("the video has no frames")
        self._stream, self._next = self._decoded(), 0

    def read(self, index: int) -> np.ndarray:
        with self._lock:
            if index < self._next:
                self._rewind()
            frame, self._next = next(itertools.islice(self._stream, index - self._next, None)), index + 1
            if self._next == self.count:  # That closes the file.
                self._rewind()
        return _upright(frame)

    def _rewind(self) -> None:
        self._stream, self._next = self._decoded(), 0

    def _decoded(self) -> Iterator[Any]:
        with _explained(), self._open_file() as file, _open(file) as container:
            yield from container.decode(video=0)


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    import av

    try:
        yield
    except av.FFmpegError as error:
        raise RepjaxError(f"not a video in a known format, or damaged ({error.strerror})") from error


def _upright(frame: Any, **size: int) -> np.ndarray:
    rgb = frame.to_ndarray(**size, format="rgb24", interpolation="BILINEAR")
    return np.rot90(rgb, round(frame.rotation / 90))


def _open(file: IO[bytes]) -> Any:
    import av

    file.seek(0)
    container = av.open(file, "r", container_options=_OPTIONS)
    if not container.streams.video:
        container.close()
        raise RepjaxError("the file holds no video")
    return container


def _count_packets(file: IO[bytes]) -> int:
    """Also finds a file that was cut short, which FFmpeg would end early without complaint."""
    with _open(file) as container:
        video, count, start, end = container.streams.video[0], 0, np.inf, -np.inf
        limits.check_pixels(video.codec_context.width, video.codec_context.height)
        limits.check_frames(video.frames)
        for packet in container.demux():
            count += packet.stream is video and packet.size > 0
            limits.check_frames(count)
            if (time := packet.dts if packet.pts is None else packet.pts) is not None:
                start = min(start, float(time * packet.time_base))
                end = max(end, float((time + (packet.duration or 0)) * packet.time_base))
        frame_seconds = 1 / float(video.average_rate or 1)
        declared = max((container.duration or 0) / 1e6 - max(start, 0), video.frames * frame_seconds)
    if end > start and end - start + frame_seconds < 0.9 * declared:
        raise RepjaxError(f"the video is cut short, at {end - start:.1f} of {declared:.1f} seconds")
    return count


def _decode_frames(file: IO[bytes], expected: int, spec: InputSpec) -> tuple[dict[int, np.ndarray], int]:
    """The frames that a video of `expected` frames needs, and how many it turned out to have."""
    needed, frames, count = _needed(expected, spec), {}, 0
    height, width = spec.sides
    with _open(file) as container:
        for count, frame in enumerate(container.decode(video=0), 1):
            if count - 1 in needed:
                frames[count - 1] = images.from_array(_upright(frame, width=width, height=height))
    return frames, count
