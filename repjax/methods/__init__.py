"""One folder per method. Each exports `Config` and `build(config, data_shape) -> Method`.

One that works on a pretrained network's output also exports `frozen(config) -> Frozen | None`.
"""

import importlib
import pkgutil
from types import ModuleType
from typing import TYPE_CHECKING

from repjax.config import Config
from repjax.errors import unknown

if TYPE_CHECKING:
    from repjax.training.protocol import Frozen


def find(name: str) -> ModuleType:
    known = [module.name for module in pkgutil.iter_modules(__path__)]
    if name not in known:
        raise unknown("method", name, known)
    return importlib.import_module(f"{__name__}.{name}")


def frozen(config: Config) -> "Frozen | None":
    package = find(config.method)
    return package.frozen(config) if hasattr(package, "frozen") else None
