"""Optical flow, as pixels."""

from typing import Any

import numpy as np

from repjax.data import images

# Pixels saturate at this share of the frame's height, per frame.
_FASTEST_MOTION = 0.04


def between(earlier: np.ndarray, later: np.ndarray, *, fine: bool = False) -> np.ndarray:
    """`[H, W, 2]`: motion to the right and down, as a share of the fastest. Unless `fine`, at half the resolution."""
    import cv2

    first, second = ((images.with_channels(frame, 1)[..., 0] >> 8).astype(np.uint8) for frame in (earlier, later))
    estimator: Any = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    if fine:
        estimator.setFinestScale(0)
    return estimator.calc(first, second, None) / (_FASTEST_MOTION * len(first))


def as_pixels(motion: np.ndarray) -> np.ndarray:
    """Mid-grey is none."""
    return images.from_array(0.5 + 0.5 * motion.clip(-1, 1))


def motion_picture(frame: np.ndarray, neighbour: np.ndarray, frames_ahead: int) -> np.ndarray:
    """The motion of the frame's own pixels in one frame's time, and its brightness: three channels."""
    return np.dstack([as_pixels(between(frame, neighbour, fine=True) / frames_ahead), images.with_channels(frame, 1)])
