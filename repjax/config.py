"""The settings that every method has. Each method's own `Config` extends them."""

from typing import Annotated, Literal

import pydantic
from pydantic import Field, PositiveInt

Fraction = Annotated[float, Field(ge=0, le=1)]


class Section(pydantic.BaseModel):
    """A group of settings that rejects unknown names and bad values, on assignment too."""

    model_config = pydantic.ConfigDict(extra="forbid", validate_assignment=True, allow_inf_nan=False)


class Calibration(Section):
    """How many good images `fit` holds back to turn scores into p-values."""

    fraction: float = Field(default=0.2, gt=0, le=0.5)
    max_images: PositiveInt = 1000


class Config(Section):
    method: str
    image_size: int = Field(default=32, ge=8)
    # None: one channel if every training image is grey, otherwise three.
    channels: Annotated[Literal[1, 3], pydantic.BeforeValidator(int)] | None = None
    batch_size: PositiveInt = 64
    calibration: Calibration = Calibration()
