"""Users' callbacks, which a config lists under `Hooks`. Paddle is not needed to build them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ppdata.config import plain_copy
from ppdata.errors import ConfigError, config_path, unknown_name
from ppdata.registry import Registry, construct

HOOKS = Registry("hook")

register_hook = HOOKS.register
"""Decorate a Hook class, so that `Hooks` can name it."""

_STAGES = ("launch", "epoch", "train_epoch", "val_epoch", "iter", "train_iter", "val_iter")
EVENTS = tuple(f"{when}_{stage}" for stage in _STAGES for when in ("before", "after"))


@dataclass
class Run:
    """What a hook is given."""

    model: Any
    optimizer: Any
    train_loader: Any
    output_dir: Path
    rank: int
    epochs: int
    epoch: int = 0
    """Counted from 1, as in the log. Before the launch, how many are done."""
    step: int = 0
    """Within the pass, from 0."""
    batch: Any = None
    scores: Mapping[str, Any] = field(default_factory=dict)
    """After a step: a tensor of one value for each row, under `loss`, `top1` and so on."""
    metrics: Mapping[str, float] = field(default_factory=dict)
    """After a pass: its averages over all ranks."""
    is_ema: bool = False
    """Whether the model holds the moving average, which gets an evaluation of its own."""
    should_stop: bool = False

    def stop(self) -> None:
        """End the run, on all ranks, once this epoch is saved and evaluated."""
        self.should_stop = True


class Hook:
    """Give a subclass any of these methods. Each takes the `Run`, and is called on every rank.

    `before_` and `after_` each of `launch`, `train_epoch`, `train_iter`, `val_epoch` and
    `val_iter`. `before_epoch`, `after_iter` and so on stand in for those of `train` and `val`
    that it lacks. What `state_dict()` returns, JSON data and arrays, is kept in checkpoints and
    given to `load_state_dict` on resuming.
    """


def build_hook(cfg: Any, **kwargs: Any) -> Any:
    """A hook from `Name`, `{type: Name, ...}` or `{Name: {...}}`; `kwargs` win over the config.

    A list gives a list. A ready hook is returned, and so is None.
    """
    if isinstance(cfg, list | tuple):
        hooks = []
        for position, entry in enumerate(cfg):
            with config_path(f"[{position}]"):
                hooks.append(build_hook(entry, **kwargs))
        return hooks
    if cfg is None:
        return None
    hook = cfg
    if isinstance(cfg, str | Mapping):
        params = {"type": cfg} if isinstance(cfg, str) else plain_copy(cfg)
        if key := next((key for key in ("type", "name") if key in params), None):
            name = params.pop(key)
        elif len(params) == 1 and isinstance(next(iter(params.values())), Mapping | None):
            [(name, params)] = params.items()
        else:
            raise ConfigError(f"missing 'type', the hook to use, in {cfg!r:.200}")
        hook = construct(HOOKS.get(name), (params or {}) | kwargs)
    _check_events(hook)
    return hook


def _check_events(hook: Any) -> None:
    """A method with a wrong name would never be called, and nobody would notice."""
    if isinstance(hook, type):
        raise ConfigError(f"expected a hook or its name, got the class {hook.__name__}")
    names = [name for name in dir(type(hook)) if name.startswith(("before_", "after_"))]
    for name in names:
        if name not in EVENTS and callable(getattr(hook, name)):
            raise ConfigError(f"{type(hook).__name__} has an {unknown_name('event', name, EVENTS)}")
    if not names:
        raise ConfigError(f"a {type(hook).__name__} has none of {', '.join(EVENTS)}")


class Hooks:
    """A run's hooks, which are called in the order of the list."""

    def __init__(self, hooks: Sequence[Any], run: Run) -> None:
        self._hooks, self.run = hooks, run

    def __bool__(self) -> bool:
        return bool(self._hooks)

    def call(self, event: str, **changes: Any) -> None:
        vars(self.run).update(changes)
        general = event.replace("_train", "").replace("_val", "")
        for hook in self._hooks:
            if method := getattr(hook, event, None) or getattr(hook, general, None):
                method(self.run)

    def _with_state(self) -> dict[str, Any]:
        """By name and count, so that adding another hook does not disturb a resume."""
        names = [type(hook).__name__ for hook in self._hooks]
        return {
            f"{name} {names[:position].count(name)}": hook
            for position, (name, hook) in enumerate(zip(names, self._hooks, strict=True))
            if hasattr(hook, "state_dict")
        }

    def state_dict(self) -> dict[str, Any]:
        return {key: hook.state_dict() for key, hook in self._with_state().items()}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for key, hook in self._with_state().items():
            if key in state:
                hook.load_state_dict(state[key])
