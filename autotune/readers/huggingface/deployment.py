"""How a model is run: its phases and their sizes, and the chips that share it."""

from dataclasses import dataclass, fields
from pathlib import Path

from cost_models.columns import flag_of
from cost_models.errors import InputError
from cost_models.vocabulary import MAX_DIMENSION, Word, parse_pair, switch, whole_number

MAX_PHASES = 1000
MAX_CHIPS = 4096
_FLAGS = {"seq_lens": "--seq-len", "decode_batches": "--decode-batch", "phases": "--phase", "rules": "--deployment"}


class PhaseKind(Word):
    """A kind of phase."""

    PREFILL = "prefill"
    DECODE = "decode"
    ENCODE = "encode"
    VISION = "vision"  # the vision tower of a multimodal model
    DENOISE = "denoise"


@dataclass(frozen=True, kw_only=True)
class Deployment:
    """How a model is run. What is empty takes the default. Pairs may be given as text: `mesh="8x4"`."""

    seq_lens: tuple[int, ...] = ()
    decode_batches: tuple[int, ...] = ()
    tensor_parallel: int = 1
    mesh: tuple[int, int] | str | None = None  # the chips that split heads and MLP widths, and the hidden size
    expert_parallel: int = 1  # groups of chips, each with its own experts
    phases: tuple[str, ...] = ()  # only these stages
    training: bool = False
    image_size: tuple[int, int] | str | None = None  # of a vision tower's input, in pixels
    text_len: int | None = None  # of a diffusion model's prompt, in tokens
    model_type: str | None = None  # read the config as this type
    rules: Path | str | None = None  # a TOML file that sets columns, by layer and phase

    def __post_init__(self) -> None:
        for name in ("tensor_parallel", "expert_parallel"):
            whole_number(getattr(self, name), deployment_flag(name), 1, MAX_CHIPS)
        for name in ("seq_lens", "decode_batches"):
            whole_number(len(getattr(self, name)), f"the number of values of {deployment_flag(name)}", 0, MAX_PHASES)
            for size in getattr(self, name):
                whole_number(size, deployment_flag(name), 1, MAX_DIMENSION)
        if self.text_len is not None:
            whole_number(self.text_len, "--text-len", 1, MAX_DIMENSION)
        switch(self.training, "--training")
        stages = [self.phases] if isinstance(self.phases, str) else self.phases
        object.__setattr__(self, "phases", tuple(PhaseKind.parse(stage, "--phase") for stage in stages))
        object.__setattr__(self, "mesh", _sides(self.mesh, "--mesh", "8x4", MAX_CHIPS))
        object.__setattr__(self, "image_size", _sides(self.image_size, "--image-size", "448x448", MAX_DIMENSION))
        if self.mesh and self.tensor_parallel > 1:
            raise InputError("--mesh and --tensor-parallel both say how the model is split; keep one")

    @property
    def flags(self) -> list[str]:
        """The flags that were given."""
        return [deployment_flag(field.name) for field in fields(self) if getattr(self, field.name) != field.default]


def deployment_flag(name: str) -> str:
    return _FLAGS.get(name, flag_of(name))


def _sides(value: object, flag: str, example: str, limit: int) -> tuple[int, int] | None:
    return None if value is None else parse_pair(value, flag, f"a pair such as {example}", range(1, limit + 1))
