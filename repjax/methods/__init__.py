"""One folder per paper. Each exports `Config` and `build(config, data_shape) -> Method`."""

import importlib
import pkgutil
from types import ModuleType

from repjax.errors import unknown


def find(name: str) -> ModuleType:
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in known:
        raise unknown("method", name, known)
    return importlib.import_module(f"{__name__}.{name}")
