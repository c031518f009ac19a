"""The phases in which a model runs, each with the layers that it calls."""

from collections.abc import Iterator
from typing import NamedTuple

from autotune.readers.huggingface.architectures import Tower
from autotune.readers.huggingface.deployment import Deployment, PhaseKind, deployment_flag
from autotune.readers.huggingface.facts import Facts
from autotune.readers.huggingface.layers import ModelMatmul
from autotune.readers.huggingface.patterns import PATTERNS, StackInput, image_tokens
from cost_models.errors import InputError
from cost_models.vocabulary import MAX_DIMENSION, whole_number

DEFAULT_SEQ_LEN = 2048
DEFAULT_SOURCE_LEN = 512  # of an encoder-decoder that states no limit
DEFAULT_DECODE_BATCH = 32
DEFAULT_PATCHES_A_SIDE = 64  # for a tower that takes images of any size
DEFAULT_TEXT_LEN = 512
DEFAULT_LATENTS = {
    "joint_diffusion": (4096, "a 1024x1024 image"),
    "cross_diffusion": (32760, "81 frames of 480x832"),
}
# The stages whose size each option sets.
_SIZED_BY = {
    "seq_lens": {PhaseKind.PREFILL, PhaseKind.ENCODE, PhaseKind.DENOISE},
    "decode_batches": {PhaseKind.DECODE},
    "text_len": {PhaseKind.DENOISE},
}


class ModelPhase(NamedTuple):
    """One way of running a tower, at one size."""

    stage: PhaseKind
    size: int  # tokens of a sequence; of decode, users
    tower: Tower
    stack: str  # phases with one stack share their weights
    run: StackInput
    assumption: str = ""

    @property
    def name(self) -> str:
        return f"{self.stage}_{self.size}"

    @property
    def reads_tokens(self) -> bool:
        """Whether it starts from a vocabulary, as neither images nor sound do."""
        facts = self.tower.facts
        return bool(facts.vocabulary) and (self.stack == "decoder" or not facts.encoder_tokens)

    @property
    def layers(self) -> list[ModelMatmul]:
        return [layer for layer in PATTERNS[self.tower.pattern][self.stack](self.tower.facts, self.run) if layer.calls]


def phases_of(towers: tuple[Tower, ...], deployment: Deployment, batch: int) -> list[ModelPhase]:
    """The phases to tune, in the order in which they run. Every phase but decode takes `batch` sequences or images."""
    main, *others = towers
    images = [_image_phase(tower, PhaseKind.VISION, deployment, batch) for tower in others]
    every = [*images, *_main_phases(main, deployment, batch, images)]
    stages = list(dict.fromkeys(phase.stage for phase in every))
    if deployment.decode_batches and PhaseKind.DECODE not in stages:
        raise InputError(f"a {main.model_type} model does not decode; drop --decode-batch, and use --batch")
    if missing := [stage for stage in deployment.phases if stage not in stages]:
        raise InputError(f"--phase is {missing[0]}, but this model's phases are {', '.join(stages)}")
    if deployment.image_size and all(tower.pattern != "vision" for tower in towers):
        raise InputError("--image-size is for a vision tower, and none is read here; drop it, or use --seq-len")
    if deployment.training and not deployment.decode_batches:
        stages = [stage for stage in stages if stage is not PhaseKind.DECODE or main.pattern == "encoder_decoder"]
    wanted = deployment.phases or stages
    for name, sized in _SIZED_BY.items():
        if getattr(deployment, name) and not sized.intersection(wanted):
            raise InputError(f"{deployment_flag(name)} sizes none of the phases to tune ({', '.join(wanted)}); drop it")
    return list({phase.name: phase for phase in every if phase.stage in wanted}.values())


def _main_phases(tower: Tower, deployment: Deployment, batch: int, images: list[ModelPhase]) -> Iterator[ModelPhase]:
    facts, lengths = tower.facts, deployment.seq_lens
    if tower.pattern in DEFAULT_LATENTS:
        yield from _denoising_phases(tower, deployment, batch)
        return
    if tower.pattern == "vision":
        phase = _image_phase(tower, PhaseKind.ENCODE, deployment, batch)
        _refuse_lengths(lengths, phase.size, "image", ", or use --image-size")
        yield phase
        return
    if facts.encoder_tokens:
        _refuse_lengths(lengths, facts.encoder_tokens, "encoder")
    usual = DEFAULT_SOURCE_LEN if tower.pattern == "encoder_decoder" else DEFAULT_SEQ_LEN
    for length in lengths or (facts.encoder_tokens or min(facts.positions or usual, DEFAULT_SEQ_LEN),):
        if tower.pattern == "decoder":
            run = StackInput(batch, length, sum(image.size for image in images), length if deployment.training else 1)
            yield ModelPhase(PhaseKind.PREFILL, length, tower, "decoder", run)
        else:
            yield ModelPhase(PhaseKind.ENCODE, length, tower, "encoder", StackInput(batch, length))
    if tower.pattern != "encoder":
        for users in deployment.decode_batches or (DEFAULT_DECODE_BATCH,):
            yield ModelPhase(PhaseKind.DECODE, users, tower, "decoder", StackInput(1, users, logits=users))


def _denoising_phases(tower: Tower, deployment: Deployment, batch: int) -> Iterator[ModelPhase]:
    latents, picture = DEFAULT_LATENTS[tower.pattern]
    text = deployment.text_len or DEFAULT_TEXT_LEN
    assumed = []
    if not deployment.seq_lens:
        assumed.append(f"{latents:,} tokens, as for {picture} (--seq-len)")
    if not deployment.text_len:
        assumed.append(f"a prompt of {text} tokens (--text-len)")
    assumption = f"One denoising step is taken to have {' and '.join(assumed)}." if assumed else ""
    for length in deployment.seq_lens or (latents,):
        yield ModelPhase(PhaseKind.DENOISE, length, tower, "denoiser", StackInput(batch, length, text), assumption)


def _refuse_lengths(lengths: tuple[int, ...], fixed: int, cause: str, advice: str = "") -> None:
    if set(lengths) - {fixed}:
        raise InputError(f"this model's {cause} fixes its sequence at {fixed} tokens; drop --seq-len{advice}")


def _image_phase(tower: Tower, stage: PhaseKind, deployment: Deployment, batch: int) -> ModelPhase:
    facts, given = tower.facts, deployment.image_size
    size = given if isinstance(given, tuple) else facts.image_size or _usual_image(facts)
    patches = (size[-2] // facts.patch_size[-2]) * (size[-1] // facts.patch_size[-1])
    whole_number(patches, f"the patch count of a {size[-2]}x{size[-1]} image", 1, MAX_DIMENSION)
    assumption = "" if given or facts.image_size else f"Images are taken to be {size[0]}x{size[1]} (--image-size)."
    return ModelPhase(stage, image_tokens(facts, patches), tower, "vision", StackInput(batch, patches), assumption)


def _usual_image(facts: Facts) -> tuple[int, ...]:
    return tuple(DEFAULT_PATCHES_A_SIDE * side for side in facts.patch_size[-2:])
