"""Opening Optuna storage: a journal file, a database, or memory."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import optuna
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, InMemoryStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock

from cost_models.errors import InputError

STALE_LOCK_S = 5  # a write takes milliseconds, so a lock this old was left by a kill
_JOURNAL_OPENING = b'{"op_code"'


@contextmanager
def open_storage(location: Path | str | None) -> Iterator[BaseStorage]:
    """The storage at a database URL or a journal's path, or else in memory. Optuna logs only warnings meanwhile."""
    with quiet_optuna():
        if location is None:
            yield InMemoryStorage()
        elif "://" not in str(location):
            yield _journal(Path(location))
        else:
            with _database(str(location)) as database:
                yield database


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Within the block, Optuna logs only warnings."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(verbosity, optuna.logging.WARNING))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)


@contextmanager
def _database(url: str) -> Iterator[BaseStorage]:
    from sqlalchemy.exc import SQLAlchemyError  # which takes as long to load as a whole search

    try:
        database = optuna.storages.RDBStorage(url)
    except (SQLAlchemyError, ImportError, RuntimeError, ValueError) as error:
        cause = _cause(error).replace(url, "the URL")  # which may hold a password
        raise InputError(
            f"cannot open the database of --storage: {cause}; give a URL such as sqlite:///study.db, or a file's path"
        ) from None
    try:
        yield database
    except (StorageInternalError, SQLAlchemyError) as error:
        raise InputError(f"the database of --storage failed: {_cause(error)}; mend it, and resume") from None
    finally:
        database.engine.dispose()


def _cause(error: Exception) -> str:
    return str(error.__cause__ or error).partition("\n")[0]


def _journal(path: Path) -> JournalStorage:
    if path.is_dir():
        raise InputError(f"{path.absolute()} is a folder; give --storage a file, such as {path / 'study.journal'}")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = JournalFileOpenLock(str(path), grace_period=STALE_LOCK_S)
    lock.acquire()
    try:
        _drop_torn_line(path)
    finally:
        lock.release()
    try:
        return JournalStorage(JournalFileBackend(str(path), lock))
    except (ValueError, LookupError, TypeError, AssertionError):
        raise InputError(f"the journal {path} is damaged; move it away, or give --storage another file") from None


def _drop_torn_line(path: Path) -> None:
    """A full disk or a power cut can leave half a line, which would spoil the next one that is added."""
    with path.open("a+b") as journal:
        journal.seek(0)
        if not _JOURNAL_OPENING.startswith(journal.read(len(_JOURNAL_OPENING))):
            raise InputError(f"{path} is not an Optuna journal; name another file or, for SQLite, sqlite:///{path}")
        journal.seek(0)
        journal.truncate(journal.read().rfind(b"\n") + 1)
