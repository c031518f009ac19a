"""One workload's trials as an Optuna study, which any number of tuners may share."""

import os
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from typing import Any, Self

import optuna
from optuna.exceptions import UpdateFinishedTrialError
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from autotune.search.loop import Proposal, TrialResult
from autotune.search.settings import SamplerName
from autotune.search.space import Space
from autotune.search.studies import new_study
from autotune.support.processes import is_alive
from autotune.tuning.measuring.migration import key_of
from autotune.tuning.measuring.trials import PLAN_DEFAULTS, DeviceTrial, Status, TrialOutcome
from cost_models.columns import stored
from cost_models.problem.workload import Workload
from cost_models.versions import FORMAT_VERSION, check_format_version, field_defaults, identity

_ATTRIBUTE = "autotune"  # of a study that is ours
_DEFAULTS = {name: stored(default) for name, default in field_defaults(Workload).items()} | {"l1_reserved_bytes": 0}


class DeviceStudy:
    """`cells` say what is measured, and name the study: so the same workload resumes, and no other does.

    With a `release` of ttnn, it does not see the trials that ran on another.
    """

    def __init__(self, storage: BaseStorage, title: str, cells: Mapping[str, Any], release: str | None = None) -> None:
        self.cells = cells
        self.identity = identity(cells, _DEFAULTS)
        self.release = release
        self.name = f"{title} {self.identity[:10]}"
        self._storage, self._title = storage, title
        self._study_id: int | None = None

    @classmethod
    def all_in(cls, storage: BaseStorage) -> list[Self]:
        """The studies of ours in a storage, under the names that they have there."""
        found = []
        for frozen in storage.get_all_studies():
            if about := frozen.user_attrs.get(_ATTRIBUTE):
                check_format_version(about.get("format_version"), f"the study {frozen.study_name}")
                found.append(cls(storage, about["title"], _DEFAULTS | about["cells"]))
                found[-1].name = frozen.study_name
        return found

    def trials(self) -> list[DeviceTrial]:
        """The trials that cost budget, running ones too. Any that a dead tuner left running is closed first."""
        if self._id() is None:
            return []
        for frozen in self._frozen():
            if frozen.state is TrialState.RUNNING and not _is_alive(frozen.user_attrs["tuner"]):
                self._close(frozen)
        return [_trial(frozen) for frozen in self._frozen() if self.counts(frozen)]

    def counts(self, frozen: FrozenTrial) -> bool:
        """Whether a trial costs budget. One with no recorded release counts on any."""
        if "tuner" not in frozen.user_attrs:
            return False
        outcome = _outcome(frozen)
        release = frozen.user_attrs["notes"].get("ttnn_version")
        is_of_release = self.release is None or release in (None, self.release)
        return is_of_release and not (outcome and outcome.status is Status.ABANDONED)

    def open(self, space: Space, sampler: SamplerName | BaseSampler, seed: int) -> optuna.Study:
        """Optuna's study, which is made if it is not there yet."""
        opened = new_study(space, sampler, seed=seed, storage=self._storage, name=self.name)
        if _ATTRIBUTE not in opened.user_attrs:
            about = {"format_version": FORMAT_VERSION, "title": self._title, "cells": self.cells}
            opened.set_user_attr(_ATTRIBUTE, about)
        return opened

    def claim(
        self,
        opened: optuna.Study,
        space: Space,
        proposal: Proposal,
        key: str,
        notes: Mapping[str, Any],
        *,
        patience_s: float,
    ) -> int:
        """Start the proposal's trial as this tuner's, and return its number. Others see a claim whole or not at all."""
        attributes = {"config": key, "notes": dict(notes), "tuner": _this_tuner(patience_s)}
        if proposal.trial:
            for name, value in attributes.items():
                proposal.trial.set_user_attr(name, value)
        else:
            running = optuna.trial.create_trial(
                state=TrialState.RUNNING,
                params=space.parameters(proposal.choice),
                distributions=space.distributions,
                user_attrs=attributes,
            )
            study_id = self._storage.get_study_id_from_name(self.name)
            proposal.trial = optuna.Trial(opened, self._storage.create_new_trial(study_id, running))
        return proposal.trial.number

    def _close(self, frozen: FrozenTrial) -> None:
        """Finish the trial of a tuner that died, with the outcome that it had stored by then."""
        result = result_of(_outcome(frozen) or TrialOutcome(status=Status.ABANDONED))
        trial_id = self.order(frozen.number)
        with suppress(UpdateFinishedTrialError):  # another tuner closed it
            self._storage.set_trial_state_values(trial_id, result.state, [result.time_ns] if result.time_ns else None)

    def order(self, number: int) -> int:
        """A trial's place among those of all studies in the storage, on which every tuner agrees."""
        study_id = self._storage.get_study_id_from_name(self.name)
        return self._storage.get_trial_id_from_study_id_trial_number(study_id, number)

    def _id(self) -> int | None:
        """The study's number in the storage. None until the first claim, so that a sweep leaves no empty studies."""
        if self._study_id is None:
            with suppress(KeyError):
                self._study_id = self._storage.get_study_id_from_name(self.name)
        return self._study_id

    def _frozen(self) -> list[FrozenTrial]:
        """Optuna's trials, without any that someone has added by other means."""
        frozen = self._storage.get_all_trials(self._storage.get_study_id_from_name(self.name), deepcopy=False)
        return [trial for trial in frozen if "tuner" in trial.user_attrs]


def result_of(outcome: TrialOutcome) -> TrialResult:
    """An outcome as Optuna is told it.

    Only a time becomes the trial's value. A pass without one is `PRUNED` to Optuna, and all else `FAIL`.
    """
    untimed = TrialState.PRUNED if outcome.status in (Status.PASSED, Status.ACCEPTED) else TrialState.FAIL
    return TrialResult(
        time_ns=outcome.duration_ns,
        state=untimed if outcome.duration_ns is None else TrialState.COMPLETE,
        attributes={"outcome": {name: stored(value) for name, value in asdict(outcome).items()}},
    )


def _trial(frozen: FrozenTrial) -> DeviceTrial:
    return DeviceTrial(
        number=frozen.number,
        key=key_of(frozen),
        cells=frozen.params and PLAN_DEFAULTS | frozen.params,
        notes=frozen.user_attrs["notes"],
        outcome=_outcome(frozen),
    )


def _outcome(frozen: FrozenTrial) -> TrialOutcome | None:
    if cells := frozen.user_attrs.get("outcome"):
        return TrialOutcome(**cells | {"status": Status.parse(cells["status"], "a stored trial's status")})
    return TrialOutcome(status=Status.ABANDONED) if frozen.state.is_finished() else None


def _this_tuner(patience_s: float) -> dict[str, Any]:
    return {"host": socket.gethostname(), "pid": os.getpid(), "expires": time.time() + patience_s}


def _is_alive(tuner: Mapping[str, Any]) -> bool:
    """A tuner on another machine counts as alive until its trial is well past its time limit."""
    return time.time() <= tuner["expires"] and (tuner["host"] != socket.gethostname() or is_alive(tuner["pid"]))
