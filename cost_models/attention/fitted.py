"""Attention's fitted constants, and the evidence that says how far to trust them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from cost_models.attention.constants import AttentionConstants
from cost_models.cycles.calibration import Backing, Evidence
from cost_models.versions import digest
from cost_models.vocabulary import ChipName

FITTED_PATH = Path(__file__).with_name("fitted.json")  # written by experiments/attention/fit.py


@dataclass(frozen=True, kw_only=True)
class AttentionFit:
    """The evidence and the backing are those of prefill and of decode, under their words in `op`."""

    constants: Mapping[ChipName, AttentionConstants]
    evidence: Mapping[str, Evidence]
    backing: Mapping[str, Backing]

    @property
    def identity(self) -> str:
        """Names these constants in stored studies."""
        return digest({chip: vars(constants) for chip, constants in self.constants.items()})


def _shipped() -> AttentionFit:
    stored = json.loads(FITTED_PATH.read_text(encoding="utf-8"))
    return AttentionFit(
        constants={ChipName(chip): AttentionConstants(**numbers) for chip, numbers in stored["constants"].items()},
        evidence={op: Evidence(**figures) for op, figures in stored["evidence"].items()},
        backing={op: Backing(**covered) for op, covered in stored["backing"].items()},
    )


FITTED = _shipped()
