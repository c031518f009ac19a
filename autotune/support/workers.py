"""joblib's worker processes on this machine, which never outlive their owner."""

import copyreg
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from joblib import parallel_config

from autotune.support.garbage import collect_seldom

OWNER_POLL_S = 0.2


def local_workers() -> AbstractContextManager[object]:
    """Within the block, `Parallel` uses such workers."""
    config: AbstractContextManager[object] = parallel_config(
        backend="loky", initializer=_start_worker, initargs=(os.getpid(),)
    )
    return config


def _start_worker(owner: int) -> None:
    """Make a worker leave Ctrl-C to its owner, and end with it, since after `kill -9` the owner cannot end it."""

    def watch() -> None:
        while os.getppid() == owner:
            time.sleep(OWNER_POLL_S)
        os._exit(1)

    if multiprocessing.parent_process():
        collect_seldom()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def copyable_locks() -> Iterator[None]:
    """Within the block, a copied or pickled lock becomes a new one. Optuna's genetic samplers each hold a lock."""
    lock_type = type(threading.Lock())
    if lock_type in copyreg.dispatch_table:
        yield
        return
    copyreg.pickle(lock_type, lambda lock: (threading.Lock, ()))
    try:
        yield
    finally:
        copyreg.dispatch_table.pop(lock_type, None)
