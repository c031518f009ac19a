"""One workload's trials as an Optuna study, which any number of tuners may share."""

import hashlib
import json
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from typing import Any, Self

import optuna
import psutil
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.exceptions import UpdateFinishedTrialError
from optuna.storages import BaseStorage
from optuna.trial import FrozenTrial, TrialState

from autotune.measurement.trials import Candidate, DeviceTrial, Status, TrialOutcome
from autotune.tables.columns import COLUMNS
from cost_models.columns import stored
from cost_models.versions import FORMAT_VERSION, check_format_version
from cost_models.vocabulary import Word

_ATTRIBUTE = "autotune"  # of a study that is ours


class Study:
    """`cells` say what is measured, and name the study: so the same workload resumes, and no other does."""

    def __init__(self, storage: BaseStorage, title: str, cells: Mapping[str, Any]) -> None:
        digest = hashlib.sha256(json.dumps(cells, sort_keys=True).encode()).hexdigest()[:10]
        self.name, self.cells = f"{title} {digest}", cells
        self._storage, self._title = storage, title
        self._study_id: int | None = None

    @classmethod
    def all_in(cls, storage: BaseStorage) -> list[Self]:
        ours = [study for study in storage.get_all_studies() if _ATTRIBUTE in study.user_attrs]
        for study in ours:
            check_format_version(study.user_attrs[_ATTRIBUTE].get("format_version"), f"the study {study.study_name}")
        return [cls(storage, *(study.user_attrs[_ATTRIBUTE][key] for key in ("title", "cells"))) for study in ours]

    def trials(self) -> list[DeviceTrial]:
        """Those that cost budget, running ones too. Any that a dead tuner left running is closed first."""
        if self._id() is None:
            return []
        for frozen in self._frozen():
            if frozen.state is TrialState.RUNNING and not _is_alive(frozen.user_attrs["tuner"]):
                self.finish(frozen.number, _outcome(frozen) or TrialOutcome(status=Status.ABANDONED))
        trials = map(_trial, self._frozen())
        return [trial for trial in trials if not trial.outcome or trial.outcome.status is not Status.ABANDONED]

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
    attributes = frozen.user_attrs
    return DeviceTrial(
        number=frozen.number,
        key=attributes["config"],
        cells=frozen.params,
        notes=attributes["notes"],
        outcome=_outcome(frozen),
    )


def _outcome(frozen: FrozenTrial) -> TrialOutcome | None:
    if cells := frozen.user_attrs.get("outcome"):
        return TrialOutcome(**cells | {"status": Status.parse(cells["status"], "a stored trial's status")})
    return TrialOutcome(status=Status.ABANDONED) if frozen.state.is_finished() else None


def _this_tuner(patience_s: float) -> dict[str, Any]:
    return {"host": socket.gethostname(), "pid": psutil.Process().pid, "expires": time.time() + patience_s}


def _is_alive(tuner: Mapping[str, Any]) -> bool:
    """A tuner on another machine counts as alive until its trial is well past its time limit."""
    if time.time() > tuner["expires"]:
        return False
    try:
        return bool(
            tuner["host"] != socket.gethostname() or psutil.Process(tuner["pid"]).status() != psutil.STATUS_ZOMBIE
        )
    except psutil.NoSuchProcess:
        return False
