"""The loaders that a whole config describes."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import NonNegativeInt, PositiveInt

from ppdata.build.paddleclas import MODES, build_dataloader
from ppdata.config import subsection
from ppdata.errors import ConfigError, config_path, unknown_name
from ppdata.loader.loader import Loader
from ppdata.params import checked
from ppdata.scaffold.writing import read_label_map


@dataclass(frozen=True)
class Section:
    name: str
    """Its place under `DataLoader`, such as `Train` or `Eval.Gallery`."""
    settings: Mapping[str, Any]
    class_num: int | None
    epochs: int | None
    seed: int

    @property
    def mode(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_training(self) -> bool:
        return self.mode.endswith("Train")

    def no_batch(self) -> ConfigError:
        problem = "gives no batch; lower batch_size, or set drop_last: False"
        return ConfigError(problem, f"DataLoader.{self.name}.sampler")

    def build(self, device: Any = "numpy", use_dali: bool = False, **loader: Any) -> Loader:
        """`loader` replaces keys of the section's `loader`."""
        with config_path(f"DataLoader.{self.name}"):
            loader = subsection(self.settings, "loader", required=False) | loader
        config = {"class_num": self.class_num, "epochs": self.epochs}
        with config_path(f"DataLoader.{self.name}".rpartition(".")[0]):
            section = {self.mode: {**self.settings, "loader": loader}}
            return build_dataloader(config | section, self.mode, device, use_dali, self.seed)


def find_sections(config: Mapping[str, Any], wanted: Sequence[str] = ()) -> list[Section]:
    """In the config's order. A wanted name is any part of a section's, in any letter case."""
    loaders = subsection(config, "DataLoader")
    shared = _checked(
        look_up(config, "Arch.class_num", "Global.class_num", "DataLoader.class_num"),
        look_up(config, "Global.epochs", "DataLoader.epochs"),
        look_up(config, "Global.seed") or 0,
    )
    sections = [Section(name, found, *shared) for name, found in _walk(loaders, "")]
    if not sections:
        raise ConfigError("expected a section such as Train or Eval", "DataLoader")

    def is_meant(section: Section, name: str) -> bool:
        return f".{name}.".lower() in f".{section.name}.".lower()

    for name in wanted:
        if not any(is_meant(section, name) for section in sections):
            raise ConfigError(unknown_name("section", name, [s.name for s in sections]))
    return [s for s in sections if not wanted or any(is_meant(s, name) for name in wanted)]


@checked
def _checked(
    class_num: PositiveInt | None, epochs: PositiveInt | None, seed: NonNegativeInt
) -> tuple[int | None, int | None, int]:
    return class_num, epochs, seed


def _walk(node: Mapping[str, Any], above: str) -> Iterator[tuple[str, Mapping[str, Any]]]:
    for key, value in node.items():
        if key in MODES and value is not None:
            with config_path(f"DataLoader.{above}".rstrip(".")):
                subsection(node, key)
        if not isinstance(value, Mapping):
            continue
        inner = [] if "dataset" in value else list(_walk(value, f"{above}{key}."))
        if key in MODES and not inner:
            yield f"{above}{key}", value
        elif "dataset" in value:
            raise ConfigError(unknown_name("section", key, MODES), f"DataLoader.{above}{key}")
        yield from inner


def look_up(config: Mapping[str, Any], *paths: str) -> Any:
    """The first of some values that is set, or None."""
    for path in paths:
        node: Any = config
        for key in path.split("."):
            node = node.get(key) if isinstance(node, Mapping) else None
        if node is not None:
            return node
    return None


def configured_names(config: Mapping[str, Any]) -> dict[int, str]:
    """The label map that PaddleClas uses for inference, if it is there."""
    path = look_up(config, "Infer.PostProcess.class_id_map_file")
    return read_label_map(path) if isinstance(path, str) and os.path.isfile(path) else {}


def class_names(dataset: Any, otherwise: Mapping[int, str]) -> Mapping[int, str]:
    own = getattr(dataset, "classes", None)
    return dict(enumerate(map(str, own))) if isinstance(own, list | tuple) and own else otherwise
