"""One workload's trials as an Optuna study, which any number of tuners may share."""

import os
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import Any, Self

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from autotune.measurement.trials import PLAN_DEFAULTS, Candidate, DeviceTrial, Status, TrialOutcome, config_key
from autotune.support.processes import is_alive
from autotune.tables.columns import COLUMNS
from cost_models.columns import stored
from cost_models.problem.workload import Workload
from cost_models.versions import FORMAT_VERSION, check_format_version, field_defaults, identity
from cost_models.vocabulary import Word

_ATTRIBUTE = "autotune"  # of a study that is ours
_DEFAULTS = {name: stored(default) for name, default in field_defaults(Workload).items()} | {"l1_reserved_bytes": 0}


class Study:
    """`cells` say what is measured, and name the study: so the same workload resumes, and no other does.

    With a `release` of ttnn, it does not see the trials that ran on another.
    """

    def __init__(self, storage: BaseStorage, title: str, cells: Mapping[str, Any], release: str | None = None) -> None:
        self.cells, self.identity, self.release = cells, identity(cells, _DEFAULTS), release
        self.name = f"{title} {self.identity[:10]}"
        self._storage, self._title = storage, title
        self._study_id: int | None = None

    @classmethod
    def all_in(cls, storage: BaseStorage) -> list[Self]:
        """Under the names that they have there, which format 1 made in another way."""
        found = []
        for frozen in storage.get_all_studies():
            if about := frozen.user_attrs.get(_ATTRIBUTE):
                check_format_version(about.get("format_version"), f"the study {frozen.study_name}")
                found.append(cls(storage, about["title"], _DEFAULTS | about["cells"]))
                found[-1].name = frozen.study_name
        return found

    def trials(self) -> list[DeviceTrial]:
        """Those that cost budget, running ones too. Any that a dead tuner left running is closed first."""
        if self._id() is None:
            return []
        for frozen in self._frozen():
            if frozen.state is TrialState.RUNNING and not _is_alive(frozen.user_attrs["tuner"]):
                self.finish(frozen.number, _outcome(frozen) or TrialOutcome(status=Status.ABANDONED))
        return [trial for trial in map(_trial, self._frozen()) if self._counts(trial)]

    def _counts(self, trial: DeviceTrial) -> bool:
        """Format 1 recorded no release, and its trials count on any."""
        is_of_release = self.release is None or trial.notes.get("ttnn_version") in (None, self.release)
        return is_of_release and not (trial.outcome and trial.outcome.status is Status.ABANDONED)

    def claim(self, candidate: Candidate, notes: Mapping[str, Any], *, patience_s: float) -> int:
        """Start a trial and return its number. It is one write, so other tuners see all of it or nothing."""
        if self._id() is None:
            optuna.create_study(storage=self._storage, study_name=self.name, direction="minimize", load_if_exists=True)
        study_id = self._storage.get_study_id_from_name(self.name)
        about = {"format_version": FORMAT_VERSION, "title": self._title, "cells": self.cells}
        if _ATTRIBUTE not in self._storage.get_study_user_attrs(study_id):
            self._storage.set_study_user_attr(study_id, _ATTRIBUTE, about)
        trial = optuna.trial.create_trial(
            state=TrialState.RUNNING,
            params=dict(candidate.cells),
            distributions={name: _distribution(name, cell) for name, cell in candidate.cells.items()},
            user_attrs={"config": candidate.key, "notes": dict(notes), "tuner": _this_tuner(patience_s)},
        )
        trial.datetime_start = datetime.now()
        return self._storage.get_trial_number_from_id(self._storage.create_new_trial(study_id, trial))

    def finish(self, number: int, outcome: TrialOutcome) -> None:
        """Only a time becomes the trial's value. A pass without one is `PRUNED` to Optuna, and all else `FAIL`."""
        trial_id = self.order(number)
        untimed = TrialState.PRUNED if outcome.status in (Status.PASSED, Status.ACCEPTED) else TrialState.FAIL
        cells = {name: stored(value) for name, value in asdict(outcome).items()}
        with suppress(UpdateFinishedTrialError):  # another tuner closed it
            self._storage.set_trial_user_attr(trial_id, "outcome", cells)
            if outcome.duration_ns is None:
                self._storage.set_trial_state_values(trial_id, untimed)
            else:
                self._storage.set_trial_state_values(trial_id, TrialState.COMPLETE, [outcome.duration_ns])

    def order(self, number: int) -> int:
        """A trial's place among those of all studies in the storage, on which every tuner agrees."""
        study_id = self._storage.get_study_id_from_name(self.name)
        return self._storage.get_trial_id_from_study_id_trial_number(study_id, number)

    def _id(self) -> int | None:
        """None until the first claim, so that a sweep leaves no empty studies."""
        if self._study_id is None:
            with suppress(KeyError):
                self._study_id = self._storage.get_study_id_from_name(self.name)
        return self._study_id

    def _frozen(self) -> list[FrozenTrial]:
        """Without any trial that someone has added by other means."""
        frozen = self._storage.get_all_trials(self._storage.get_study_id_from_name(self.name), deepcopy=False)
        return [trial for trial in frozen if "tuner" in trial.user_attrs]


def _distribution(name: str, cell: Any) -> BaseDistribution:
    kind = COLUMNS[name].kind
    if issubclass(kind, Word):
        return CategoricalDistribution([str(word) for word in kind])
    return IntDistribution(min(cell, 0), max(cell, 2**12))


def _trial(frozen: FrozenTrial) -> DeviceTrial:
    attributes, key = frozen.user_attrs, frozen.user_attrs["config"]
    return DeviceTrial(
        number=frozen.number,
        key=config_key(frozen.params) if "=" in key else key,  # format 1 spelled out every column
        cells=frozen.params and PLAN_DEFAULTS | frozen.params,
        notes=attributes["notes"],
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
