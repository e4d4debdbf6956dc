"""`--import`: running the modules that register a user's models, data sets and ops."""

import importlib
import sys
from importlib.util import module_from_spec, spec_from_file_location
from itertools import count
from pathlib import Path

from ppdata.errors import ConfigError


def import_user_modules(modules: list[str] | None) -> None:
    for module in modules or ():
        if module.endswith(".py"):
            _import_file(Path(module).resolve())
        else:
            _import_name(module)


def _import_name(name: str) -> None:
    if not all(name.split(".")) or Path(name).name != name:
        raise ConfigError(f"expected a module's name or a .py file, got {name!r}", "--import")
    sys.path.insert(0, str(Path.cwd()))  # An installed command does not search the working folder.
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise  # One of the module's own imports failed, and the traceback shows which.
        raise ConfigError(f"no module {name!r} in {Path.cwd()} or installed", "--import") from None


def _import_file(path: Path) -> None:
    """Under its own name, so that importing it again finds it, unless another module has that."""
    if not path.is_file():
        raise ConfigError(f"no file {path}", "--import")
    sys.path.insert(0, str(path.parent))
    for underscores in count():
        name = path.stem.replace(".", "_") + "_" * underscores
        if name not in sys.modules:
            break
        if getattr(sys.modules[name], "__file__", None) == str(path):
            return
    spec = spec_from_file_location(name, path)
    if spec is None or spec.loader is None:
        raise ConfigError(f"{path} is no Python file", "--import")
    sys.modules[name] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[name])
