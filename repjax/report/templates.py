"""The pages' templates, which escape whatever is put in them."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import numpy as np

from repjax.data import images

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("repjax.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
)


# Rows of pictures, by their titles.
Gallery = Mapping[str, Sequence[np.ndarray]]


def render(name: str, result: Any, gallery: Gallery | None = None, **values: Any) -> str:
    """`result` has `items`, and an `error` for each."""
    from repjax.report import pictures  # Matplotlib is slow to import.

    failures = [(item.name, error) for item, error in zip(result.items, result.error, strict=True) if error]
    strips = {
        title: [pictures.thumbnail(images.from_array(each)) for each in row] for title, row in (gallery or {}).items()
    }
    return _TEMPLATES.get_template(name).render(result=result, failures=failures, gallery=strips, **values)
