import pytest

from autotune.api.sweep import sweep
from autotune.search.settings import SearchSettings
from tests.sweep_processes import SEARCH, write_workloads


@pytest.fixture(scope="session")
def table(tmp_path_factory):
    return write_workloads(tmp_path_factory.mktemp("input") / "layers.csv", 24)


@pytest.fixture(scope="session")
def undisturbed(table, tmp_path_factory):
    """The folder of a sweep of `table` that ran in one go, on one job."""
    return sweep(table, out=tmp_path_factory.mktemp("undisturbed"), search=SearchSettings(budget=int(SEARCH[1]))).folder
