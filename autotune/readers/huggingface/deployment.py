"""How a model is run: its phases and their sizes, and the chips that share it."""

import re
import reprlib
from dataclasses import dataclass, fields
from pathlib import Path

from cost_models.errors import InputError
from cost_models.vocabulary import MAX_DIMENSION, Word, switch, whole_number

MAX_PHASES = 1000
MAX_CHIPS = 4096
_FLAGS = {"seq_lens": "--seq-len", "decode_batches": "--decode-batch", "phases": "--phase", "rules": "--deployment"}


class Stage(Word):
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
            whole_number(getattr(self, name), flag_of(name), 1, MAX_CHIPS)
        for name in ("seq_lens", "decode_batches"):
            whole_number(len(getattr(self, name)), f"the number of values of {flag_of(name)}", 0, MAX_PHASES)
            for size in getattr(self, name):
                whole_number(size, flag_of(name), 1, MAX_DIMENSION)
        if self.text_len is not None:
            whole_number(self.text_len, "--text-len", 1, MAX_DIMENSION)
        switch(self.training, "--training")
        stages = [self.phases] if isinstance(self.phases, str) else self.phases
        object.__setattr__(self, "phases", tuple(Stage.parse(stage, "--phase") for stage in stages))
        object.__setattr__(self, "mesh", _pair(self.mesh, "--mesh", "8x4", MAX_CHIPS))
        object.__setattr__(self, "image_size", _pair(self.image_size, "--image-size", "448x448", MAX_DIMENSION))
        if self.mesh and self.tensor_parallel > 1:
            raise InputError("--mesh and --tensor-parallel both say how the model is split; keep one")

    @property
    def flags(self) -> list[str]:
        """Those that were given."""
        return [flag_of(field.name) for field in fields(self) if getattr(self, field.name) != field.default]


def flag_of(name: str) -> str:
    return _FLAGS.get(name, f"--{name.replace('_', '-')}")


def _pair(value: object, flag: str, example: str, limit: int) -> tuple[int, int] | None:
    if value is None:
        return None
    text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
    if not (match := re.fullmatch(r"\s*([0-9]{1,9})\s*[xX\u00d7]\s*([0-9]{1,9})\s*", text)):
        raise InputError(f"{flag} is {reprlib.repr(text)}; write two sides, such as {example}")
    first, second = (whole_number(int(side), f"a side of {flag}", 1, limit) for side in match.groups())
    return first, second
