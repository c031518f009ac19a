"""Find the row of the table under which a pattern gives one type's layers, and hold it against fresh configs."""

import json
import math
import random
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from autotune.readers.huggingface.facts import Facts, ModelType, read_facts
from autotune.readers.huggingface.patterns import PATTERNS, StackInput
from cost_models.errors import InputError
from experiments.model_types.keys import ACTIVATION_KEYS, CONSTANTS, LAYERS, SIZES
from experiments.model_types.reference import CONTEXT, TOKENS, Built, LibraryModel, WeightShape

FRESH_CONFIGS = 4
# Their scores and context are two batched matmuls in Tenstorrent's models. Other types use ttnn's attention op.
DENSE_ATTENTION = ("bert", "roberta", "xlm-roberta", "camembert", "distilbert", "electra", "vit", "deit")
_NO_LAYERS = re.compile(
    r"token_id|dropout|_eps|initializer|^rope_|^use_cache$|^output_|dtype|^_|tie_word|^is_encoder_d"
)
_WIDER = 1024
_OMITTED = object()

Change = tuple[str, Any]


class UnsupportedError(Exception):
    """A type fits no pattern."""


class ProbedConfig(NamedTuple):
    """A config, and what the library built from it."""

    config: dict[str, Any]
    built: Built
    is_run: bool = False


def our_weights(entry: ModelType, config: dict[str, Any], *, is_run: bool = False) -> Counter[WeightShape]:
    return pattern_weights(entry["pattern"], read_facts(entry, config)[0], is_run=is_run)


def pattern_weights(pattern: str, facts: Facts, *, is_run: bool = False) -> Counter[WeightShape]:
    run = StackInput(batch=1, tokens=16 if pattern == "vision" else TOKENS, context=CONTEXT, logits=TOKENS)
    found: Counter[WeightShape] = Counter()
    for stack in PATTERNS[pattern].values():
        for layer in stack(facts, run):
            if layer.heads or (is_run and (layer.experts or layer.name in ("router", "patch_embedding"))):
                continue
            rows = layer.batch * layer.m if is_run else 0
            found[WeightShape(layer.k.size, layer.n.size, layer.bias, rows)] += layer.calls * (layer.experts or 1)
    return +found


def distance(entry: ModelType, sample: ProbedConfig) -> int:
    """0 where the layers are the same. A wrong shape counts for more than a wrong bias or wrong rows."""
    try:
        ours = our_weights(entry, sample.config, is_run=sample.is_run)
    except (InputError, ZeroDivisionError):
        return 10**6
    difference = Counter(ours)
    difference.subtract(sample.built.weights)
    shapes: Counter[tuple[int, int]] = Counter()
    for weight, excess in difference.items():
        shapes[weight.k, weight.n] += excess
    return sum(map(abs, difference.values())) + 3 * sum(map(abs, shapes.values()))


class TypeFit:
    """The search for one type's row."""

    def __init__(self, name: str, reference: LibraryModel) -> None:
        self.name, self.reference, self.defaults = name, reference, _as_json(reference.defaults())
        self.sizes, keys = SIZES[reference.pattern], {}
        for fact, size in self.sizes.items():
            if found := [key for key in size.keys.split() if key in self.defaults and key not in keys.values()]:
                keys[fact] = found[0]
        if "experts" not in keys:
            keys.pop("expert_intermediate", None)
        if not {"layers", "heads"} <= keys.keys():
            raise UnsupportedError("its sizes have other names")
        self.small = self._small_config(keys)
        self.others = {key: self.sizes[fact].other for fact, key in keys.items() if self.sizes[fact].other is not None}
        self._settle_derived_defaults(keys)
        self.entry = ModelType(pattern=reference.pattern, keys=keys, constants={}, defaults=self.defaults)
        self.entry["aliases"] = reference.aliases()
        self.left_out: set[str] = set()
        self.configs = 0

    def row(self) -> ModelType:
        start = [self._needed(self.small, "cannot be built small")]
        self._descend(start, switches=[])
        self._require(start, "other layers")
        start.append(self._needed(self.small, "cannot be run small", run=True))
        self._descend(start, switches=[])
        self._require(start, "other rows or calls")
        self._find_activation(start[0])

        changes, read = list(self._changes()), set(self.entry["keys"].values())
        probes = [
            found
            for is_read in (True, False)
            for found in self._culprits(self.small, [each for each in changes if (each[0] in read) == is_read])
        ]
        switches = [key for key, sample in probes if sample and isinstance(sample.config[key], bool)]
        telling = [sample for key, sample in probes if sample and (key in switches or key in read)]
        self._descend(start + telling, switches)
        read, odd = set(self.entry["keys"].values()), [each for each in probes if each[1] and self._differs(each[1])]
        self._require(start + [sample for key, sample in odd if key in read], "a size acts otherwise")
        self.entry["fixed"] = {key: self.defaults[key] for key, _ in odd if key not in read}
        self.entry["required"] = self._required(read)

        unusable = {key for key, sample in probes if not sample or self._differs(sample)}
        fresh = self._fresh_configs([(key, value) for key, value in changes if key in read - unusable])
        self._require([*self._usual_samples(), *filter(None, map(self._sample, fresh))], "a fresh config differs")
        return self._trimmed(read)

    def _small_config(self, keys: dict[str, str]) -> dict[str, Any]:
        small = {key: 1 for key, value in self.defaults.items() if "token_id" in key and isinstance(value, int)}
        layers = self.defaults[keys["layers"]]
        for key, value in self.defaults.items():
            if isinstance(value, list | tuple) and len(value) == layers:
                small[key] = list(value[:LAYERS])
        small |= {key: self.sizes[fact].small for fact, key in keys.items() if self.sizes[fact].small is not None}
        if "kv_rank" in keys:  # latent attention has a key for every head, and its own sizes of them
            small |= {keys["kv_heads"]: small[keys["heads"]]} if "kv_heads" in keys else {}
            small.pop(keys.pop("head_size", ""), None)
        if "intermediate_layers_indices" in self.defaults:
            small["intermediate_layers_indices"] = [1]
        if "pixel_shuffle_ratio" in self.defaults:  # Llama 4's adapter takes four patches at the width of the MLP
            small[keys["intermediate"]] = 4 * small[keys["hidden"]]
        return small

    def _settle_derived_defaults(self, keys: dict[str, str]) -> None:
        """A default of None may stand for a constant that the config's own code fills in."""
        with suppress(Exception):
            usual = self.reference.saved({})
            for key in keys.values():
                if self.defaults[key] is None and usual.get(key) is not None:
                    without = {other: value for other, value in (self.small | self.others).items() if other != key}
                    without = {other: value for other, value in without.items() if not isinstance(value, list)}
                    if self.reference.saved(without).get(key) == usual[key]:
                        self.defaults[key] = usual[key]

    def _sample(self, config: dict[str, Any], *, run: bool = False) -> ProbedConfig | None:
        """None where the library refuses the config."""
        try:
            return self._needed(config, "", run=run)
        except UnsupportedError:
            return None

    def _needed(self, config: dict[str, Any], problem: str, *, run: bool = False) -> ProbedConfig:
        try:
            built = self.reference.build(config, run=run)
        except Exception as error:
            raise UnsupportedError(f"{problem}: {error!r:.150}") from None
        self.left_out |= built.left_out
        self.configs += 1
        return ProbedConfig(_as_json(config), built, run)

    def _differs(self, sample: ProbedConfig) -> bool:
        return distance(self.entry, sample) > 0

    def _require(self, samples: list[ProbedConfig], problem: str) -> None:
        """A small config on which the library's own model cannot run proves nothing."""
        for sample in filter(self._differs, samples):
            changed = {key: value for key, value in sample.config.items() if self.small.get(key) != value}
            if changed and self.small.keys() <= sample.config.keys() and not self._sample(sample.config, run=True):
                continue
            try:
                ours, theirs = our_weights(self.entry, sample.config, is_run=sample.is_run), sample.built.weights
                detail = f"ours {_listed(ours - theirs)}, theirs {_listed(theirs - ours)}"
            except (InputError, ZeroDivisionError) as error:
                detail = str(error)
            raise UnsupportedError(f"{problem}: {changed!s:.80} {detail}")

    def _descend(self, samples: list[ProbedConfig], switches: list[str]) -> None:
        """Change one fact's source at a time, for as long as that brings the layers nearer."""
        best, before = sum(distance(self.entry, sample) for sample in samples), math.inf
        while 0 < best < before:
            before = best
            for fact in dict.fromkeys([*CONSTANTS[self.reference.pattern], *self.entry["keys"]]):
                for entry in list(self._sources(fact, switches)) if best else ():
                    if entry != self.entry and (score := sum(distance(entry, sample) for sample in samples)) < best:
                        best, self.entry = score, entry

    def _sources(self, fact: str, switches: list[str]) -> Iterator[ModelType]:
        """The row with `fact` absent, constant, or following one of `switches`."""
        constants = CONSTANTS[self.reference.pattern].get(fact, ())
        keys = {other: key for other, key in self.entry["keys"].items() if other != fact}
        values = {other: value for other, value in self.entry["constants"].items() if other != fact}
        sources: list[tuple[dict[str, str], dict[str, Any]]] = [({}, {}), *(({}, {fact: each}) for each in constants)]
        sources += [({fact: key}, {}) for key in switches if constants and constants[0] is True]
        if fact == "tokens_multiple":  # padding shows only together with the token that makes it needed
            sources.append(({}, {fact: 8, "class_tokens": 1}))
        for key, value in sources:
            yield self.entry | {"keys": keys | key, "constants": values | value}

    def _culprits(self, base: dict[str, Any], changes: list[Change]) -> Iterator[tuple[str, ProbedConfig | None]]:
        """The changes that make the layers differ, or that the library refuses. Most do neither, so halve the list."""
        config = {key: value for key, value in (base | dict(changes)).items() if value is not _OMITTED}
        is_group = len(dict(changes)) == len(changes) > 0  # no key has two values
        sample = self._sample(config) if is_group else None
        if not changes or (sample and not self._differs(sample)):
            return
        if len(changes) == 1:
            yield changes[0][0], sample
            return
        for half in (changes[: len(changes) // 2], changes[len(changes) // 2 :]):
            yield from self._culprits(base, half)

    def _changes(self) -> Iterator[Change]:
        """Another value for every key, whether or not it is known."""
        saved = self.reference.saved(self.small)
        for key, default in self.defaults.items():
            if key in self.others:
                yield key, self.others[key]
            elif not _NO_LAYERS.search(key) and key not in ACTIVATION_KEYS:
                yield from ((key, value) for value in _other_values(saved.get(key, default)))
        if self.entry["keys"].get("activation") == "feed_forward_proj":
            yield from (("feed_forward_proj", value) for value in ("relu", "gated-gelu"))

    def _required(self, read: set[str]) -> list[str]:
        """The keys that may be neither left out nor null, in a model too wide for a default to agree by chance."""
        keys = self.entry["keys"]
        wider = self.small | ({keys["hidden"]: _WIDER} if "hidden" in keys else {})
        optional = sorted(read - {keys["layers"], keys.get("hidden")})
        found = list(self._culprits(wider, [(key, _OMITTED) for key in optional if key in wider]))
        found += [each for key in optional if self.defaults[key] for each in self._culprits(wider, [(key, None)])]
        return sorted({key for key, sample in found if sample})

    def _usual_samples(self) -> Iterator[ProbedConfig]:
        """Configs as the library saves them, and the one with no key. Some types' defaults make no model."""
        yield self._needed(self.reference.saved(self.small), "cannot be built as saved")
        if sample := self._sample({}):
            yield sample._replace(config=_as_json(self.reference.saved({})))
            if not self.entry["required"]:
                yield sample

    def _fresh_configs(self, changes: list[Change]) -> Iterator[dict[str, Any]]:
        """Mixtures of changes that the fit has not seen."""
        draw = random.Random(self.name)
        for _ in range(FRESH_CONFIGS):
            yield self.small | dict(draw.sample(changes, len(changes) // 2))

    def _find_activation(self, start: ProbedConfig) -> None:
        """A key counts only if the model's modules follow it."""
        for key in ACTIVATION_KEYS:
            if key in self.defaults:
                one, other = (self._sample(self.small | {key: name}) for name in ("relu", "silu"))
                if one and other and one.built.modules != other.built.modules:
                    self.entry["keys"]["activation"] = key
                    return
        found = {name for name in ("gelu", "silu", "relu") for each in start.built.modules if name in each.lower()}
        if len(found) == 1 and not any(re.search("Quick|Squared|GLU", each) for each in start.built.modules):
            self.entry["constants"]["activation"] = found.pop()

    def _trimmed(self, read: set[str]) -> ModelType:
        entry, used = self.entry, read | self.entry["fixed"].keys()
        entry["constants"] |= {"dense_attention": True} if self.name in DENSE_ATTENTION else {}
        entry["defaults"] = {key: value for key, value in self.defaults.items() if key in read and value is not None}
        entry["aliases"] = {alias: key for alias, key in entry["aliases"].items() if key in used and alias != key}
        entry["left_out"] = sorted(self.left_out)
        return {name: value for name, value in entry.items() if value or name == "constants"}


def _as_json(config: dict[str, Any]) -> dict[str, Any]:
    return json.loads(json.dumps(config, default=str))


def _other_values(value: Any) -> list[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int | float):
        return [2 * value or 1]
    if isinstance(value, str):
        return ["other"]
    if isinstance(value, list | tuple) and value:
        others = [each for each in value if each != value[0]][:1] or _other_values(value[0])
        return [[other, *value[1:]] for other in others]
    return [True, 64] if value is None else []


def _listed(weights: Counter[WeightShape]) -> str:
    return " ".join(
        f"{count}*{f'{rows}x' if rows else ''}{k}x{n}{'+b' if bias else ''}"
        for (k, n, bias, rows), count in weights.items()
    )
