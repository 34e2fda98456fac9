"""The pages' templates, which escape whatever is put in them."""

from typing import Any

import jinja2

from repjax.tasks.classify import Classification
from repjax.tasks.detect import Detection

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("repjax.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
)


def render(name: str, result: Detection | Classification, **values: Any) -> str:
    failures = [(path, error) for path, error in zip(result.path, result.error, strict=True) if error]
    return _TEMPLATES.get_template(name).render(result=result, failures=failures, **values)
