"""The training sections of a config, checked before anything is built. Paddle is not needed."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from ppdata.params import NonNegative, PathName, Positive
from ppdata.train.hooks import build_hook
from ppdata.train.models import find_model
from ppdata.train.schedules import Schedule, read_schedule
from ppdata.train.section import Fraction, Section, report

FilePath = Annotated[Path, BeforeValidator(TypeAdapter(PathName).validate_python)]


class GlobalSettings(Section):
    for_export = ("image_shape", "image_channel", "infer_imgs", "save_inference_dir")
    only_when_off = ("to_static", "train_mode", "use_multilabel", "use_visualdl")

    epochs: PositiveInt
    output_dir: FilePath = Path("output")
    device: str = "auto"
    seed: Annotated[int, Field(ge=0, lt=2**32)] | None = 0
    checkpoints: FilePath | None = None
    pretrained_model: PathName | None = None
    class_num: PositiveInt | None = None  # The older place of Arch.class_num.
    iter_per_epoch: Annotated[PositiveInt | None, BeforeValidator(lambda n: n or None)] = None
    update_freq: PositiveInt = 1
    print_batch_step: PositiveInt = 10
    save_interval: NonNegativeInt = 0
    eval_during_train: bool = True
    eval_interval: PositiveInt = 1
    start_eval_epoch: NonNegativeInt = 0
    eval_mode: Literal["classification"] = "classification"
    use_dali: bool = False


class ArchSettings(Section):
    """Keys beyond those below are the model's own parameters."""

    model_config = ConfigDict(extra="allow")
    for_export = ("infer_add_softmax", "infer_model_name", "infer_output_key")
    only_when_off = ("use_ssld", "use_sync_bn")

    name: str
    class_num: PositiveInt | None = None
    pretrained: bool | PathName | None = False

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @model_validator(mode="after")
    def _check_model_takes_keys(self) -> "ArchSettings":
        signature = inspect.signature(find_model(self.name))
        given = ["class_num", *self.options, *(["pretrained"] if self.pretrained is True else [])]
        try:
            signature.bind(**dict.fromkeys(given))
        except TypeError as error:
            unknown = ", ".join(repr(key) for key in given if key not in signature.parameters)
            problem = f"does not take {unknown}" if unknown else f"is {error}"
            raise ValueError(f"{self.name} {problem}") from None
        return self


class CELossSettings(Section):
    weight: Positive = 1
    epsilon: Fraction | None = None
    reduction: Literal["mean"] = "mean"


class TopkSettings(Section):
    topk: Annotated[
        tuple[PositiveInt, ...],
        BeforeValidator(lambda topk: [topk] if isinstance(topk, int) else topk),
        Field(min_length=1),
    ] = (1, 5)


def _merge_entries(raw: Any) -> Any:
    """Turn `[{A: ...}, {B: ...}]` into `{A: ..., B: ...}`, so that each name is a key to check."""
    if not (isinstance(raw, list) and all(isinstance(entry, Mapping) for entry in raw)):
        return raw
    merged = {name: params for entry in raw for name, params in entry.items()}
    if len(merged) != sum(map(len, raw)):
        raise ValueError("a name may be listed only once")
    return merged


class Losses(Section):
    CELoss: CELossSettings = CELossSettings()

    @classmethod
    def _why_refused(cls, key: object) -> str:
        return f"{super()._why_refused(key)} (train any PaddleClas loss with --engine paddleclas)"


class Metrics(Section):
    TopkAcc: TopkSettings = TopkSettings()


class LossSettings(Section):
    Train: Annotated[Losses, BeforeValidator(_merge_entries)] = Losses()
    Eval: Annotated[Losses, BeforeValidator(_merge_entries)] = Losses()


class MetricSettings(Section):
    Train: Annotated[Metrics | None, BeforeValidator(_merge_entries)] = None
    Eval: Annotated[Metrics, BeforeValidator(_merge_entries)] = Metrics()


class RegularizerSettings(Section):
    name: Literal["L1", "L2"]
    coeff: NonNegative


_OPTIMIZER_KEYS = {
    "SGD": ("regularizer",),
    "Momentum": ("regularizer", "momentum", "use_nesterov"),
    "Adam": ("regularizer", "beta1", "beta2", "epsilon"),
    "AdamW": ("beta1", "beta2", "epsilon"),
}


class OptimizerSettings(Section):
    """One class for all optimisers, so that an unknown optimiser hides no error under `lr`."""

    name: Literal["SGD", "Momentum", "Adam", "AdamW"]
    lr: Annotated[Schedule, BeforeValidator(read_schedule)]
    momentum: Fraction = 0.9
    use_nesterov: bool = False
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999
    epsilon: Positive = 1e-8
    weight_decay: NonNegative | None = None
    regularizer: RegularizerSettings | None = None
    no_weight_decay_name: str | None = None
    one_dim_param_no_weight_decay: bool = False
    clip_norm: Positive | None = None
    multi_precision: bool = True

    @field_validator(*{key for keys in _OPTIMIZER_KEYS.values() for key in keys})
    @classmethod
    def _check_optimizer_takes_key(cls, value: Any, info: ValidationInfo) -> Any:
        name = info.data.get("name")
        if value is not None and name and info.field_name not in _OPTIMIZER_KEYS[name]:
            hint = "; use 'weight_decay'" if info.field_name == "regularizer" else ""
            raise ValueError(f"{name} does not take this key{hint}")
        return value

    @field_validator("regularizer")
    @classmethod
    def _check_one_decay(cls, value: Any, info: ValidationInfo) -> Any:
        if value and info.data.get("weight_decay"):
            raise ValueError("give either this or 'weight_decay'")
        return value


class AmpSettings(Section):
    use_amp: bool = True
    level: Literal["O1", "O2"] = "O1"
    scale_loss: Positive = 1
    use_dynamic_loss_scaling: bool = False
    use_promote: bool = False
    use_fp16_test: bool = False


class EmaSettings(Section):
    decay: Fraction = 0.9999


class LoaderSections(Section):
    """Only which loaders there are. `build_dataloader` checks what is in them."""

    for_export = ("Test", "mean", "std")
    Train: dict[str, Any]
    Eval: dict[str, Any] | None = None


class Settings(Section):
    for_export = ("Infer",)

    Global: GlobalSettings
    Arch: ArchSettings
    Optimizer: OptimizerSettings
    DataLoader: LoaderSections
    Loss: LossSettings = LossSettings()
    Metric: MetricSettings = MetricSettings()
    AMP: Annotated[AmpSettings | None, BeforeValidator(lambda section: section or None)] = None
    EMA: EmaSettings | None = None
    Hooks: Annotated[tuple[Any, ...], BeforeValidator(lambda given: build_hook(given or []))] = ()

    @field_validator("DataLoader")
    @classmethod
    def _check_eval_loader(cls, loaders: LoaderSections, info: ValidationInfo) -> LoaderSections:
        if loaders.Eval is None and "Global" in info.data and info.data["Global"].eval_during_train:
            raise ValueError("has no Eval section; add one or set Global.eval_during_train=False")
        return loaders


def read_settings(config: Mapping[str, Any]) -> Settings:
    """Check `config`, raising one ConfigError that lists all that the trainer cannot honour."""
    try:
        return Settings.model_validate(config)
    except ValidationError as error:
        raise report(error) from None
