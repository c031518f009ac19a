"""The loop and its storage, with times from a formula."""

import contextlib
import io
import json
import shutil
import sqlite3
import time
from pathlib import Path
from wsgiref.util import setup_testing_defaults

import optuna_dashboard
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from autotune.search.loop import Proposal
from autotune.search.settings import SamplerName, SearchSettings
from autotune.search.storage import open_storage
from autotune.tuning.measuring import studies
from autotune.tuning.measuring.findings import timings_frame
from autotune.tuning.measuring.spending import DeviceSearch, spend
from autotune.tuning.measuring.studies import DeviceStudy
from autotune.tuning.measuring.trials import Candidate, Status, TrialOutcome
from cost_models.errors import InputError

SAMPLE = Path(__file__).resolve().parents[3] / "samples/v1/measure/study.journal"
SPACE = [
    Candidate(key=str(k), cells={"family": "reuse", "in0_block_w": k}, predicted_ns=1000.0 + k, cores=1, terms={})
    for k in range(1, 21)
]


@pytest.fixture(params=["journal", "sqlite"])
def location(request, tmp_path):
    return tmp_path / "study.log" if request.param == "journal" else f"sqlite:///{tmp_path}/study.db"


def search(storage, ran, *, name="layer", count=1, sampler="guided"):
    def timed(candidate, _number):
        ran.append((name, candidate.key))
        return TrialOutcome(status=Status.PASSED, duration_ns=candidate.predicted_ns)

    study = DeviceStudy(storage, name, {"m": 1})
    settings = SearchSettings(sampler=sampler)
    return DeviceSearch(
        study=study, candidates=lambda: SPACE, time=timed, notes={}, settings=settings, count=count, predicted_ns=1000
    )


def claim(storage, candidate, patience_s):
    own, proposal = search(storage, []), Proposal(SPACE.index(candidate))
    own.study.claim(own.opened, own.space, proposal, candidate.key, {}, patience_s=patience_s)


def tune(location, budget, sampler="guided", **options):
    ran = []
    with open_storage(location) as storage:
        spend([search(storage, ran, sampler=sampler)], budget, patience_s=60, **options)
    return ran


@pytest.mark.slow
def test_a_resumed_study_goes_on_as_if_it_had_never_stopped(location):
    assert tune(location, 3) + tune(location, 3) + tune(location, 6) == tune(None, 6)


@pytest.mark.parametrize("sampler", SamplerName)
def test_it_stops_when_every_config_has_been_tried(sampler):
    assert sorted(tune(None, 100, sampler)) == sorted(("layer", each.key) for each in SPACE)


@pytest.mark.slow
@pytest.mark.parametrize(("budget", "rival_key", "left"), [(3, "1", 2), (1, "7", 0)], ids=["config", "last trial"])
def test_a_tuner_gives_way_to_one_that_claimed_first(location, budget, rival_key, left):
    rival = [each for each in SPACE if each.key == rival_key]

    def rival_claims():  # after our choice, and before our claim
        with open_storage(location) as storage:
            while rival:
                claim(storage, rival.pop(), 60)

    ran = tune(location, budget, prepare=rival_claims)
    assert len(ran) == left and ("layer", rival_key) not in ran


def test_a_claim_from_another_machine_holds_until_it_expires(location, monkeypatch):
    with open_storage(location) as storage, monkeypatch.context() as patch:
        patch.setattr(studies.socket, "gethostname", lambda: "elsewhere")
        claim(storage, SPACE[0], 1000)
    assert tune(location, 1) == []
    later = time.time() + 1001
    monkeypatch.setattr(studies.time, "time", lambda: later)
    assert tune(location, 1) == [("layer", "1")]


def test_trials_are_shared_out_by_the_time_that_they_may_save():
    ran = []
    with open_storage(None) as storage:
        counts = {"once": 1, "often": 100, "as often": 80}
        spend([search(storage, ran, name=name, count=count) for name, count in counts.items()], 10, patience_s=60)
        assert [study.name.rsplit(maxsplit=1)[0] for study in DeviceStudy.all_in(storage)] == ["often", "as often"]
    assert len(ran) == 10


@pytest.mark.slow
def test_a_journal_survives_a_torn_line_and_a_stale_lock(tmp_path, monkeypatch):
    monkeypatch.setattr("autotune.search.storage.STALE_LOCK_S", 3)
    journal = tmp_path / "study.log"
    first = tune(journal, 2)
    journal.write_bytes(journal.read_bytes() + b'{"op_code":4,"work')
    (tmp_path / "study.log.lock").touch()
    assert first + tune(journal, 4) == tune(None, 4)
    assert tune(journal, 4) == []


@pytest.mark.slow
def test_optuna_dashboard_opens_it(location):
    tune(location, 3)
    application = optuna_dashboard.wsgi(str(location))

    def get(path):
        request = {"PATH_INFO": path, "wsgi.errors": io.StringIO()}
        setup_testing_defaults(request)
        return json.loads(b"".join(application(request, lambda *_: None)))

    (summary,) = get("/api/studies")["study_summaries"]
    trials = get(f"/api/studies/{summary['study_id']}")["trials"]
    assert [trial["state"] for trial in trials] == ["Complete"] * 3
    assert trials[0]["values"] == [1001] and {each["name"] for each in trials[0]["params"]} == {"family", "in0_block_w"}


@pytest.mark.parametrize("url", ["nonsense://user:secret@", "sqlite:////no/such/folder/study.db", "://"])
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="--storage") as refusal:
        tune(url, 1)
    assert "secret" not in str(refusal.value)


@pytest.mark.slow
def test_a_database_that_fails_midway_gives_its_cause(tmp_path):
    def spoil():
        with contextlib.closing(sqlite3.connect(tmp_path / "study.db")) as database:
            database.execute("drop table trials")

    with pytest.raises(InputError, match="no such table"):
        tune(f"sqlite:///{tmp_path}/study.db", 1, prepare=spoil)


@settings(max_examples=40)
@given(st.binary(min_size=1, max_size=40) | st.text(max_size=20).map(lambda text: f'{{"op_code"{text}\n\n'.encode()))
def test_any_other_file_is_refused_and_left_as_it_is(tmp_path_factory, content):
    path = tmp_path_factory.mktemp("storage") / "notes.txt"
    path.write_bytes(content)
    try:
        tune(path, 1)
    except InputError:
        assert path.read_bytes() == content
    else:
        assert b'{"op_code"'.startswith(content)


def test_the_stored_sample_opens_and_a_newer_one_is_refused(tmp_path):
    journal = Path(shutil.copy(SAMPLE, tmp_path))
    with open_storage(journal) as storage:
        rows = timings_frame(DeviceStudy.all_in(storage))
    assert rows[["m", "status", "provenance"]].rows() == [(64, "passed", "modeled")] * 2
    assert rows["family"][1] == "auto" and rows["pcc"].min() > 0.99

    journal.write_text(journal.read_text().replace('"format_version":1', '"format_version":99'))
    with open_storage(journal) as storage, pytest.raises(InputError, match="format version 99"):
        DeviceStudy.all_in(storage)
