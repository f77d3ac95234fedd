"""Keeps daemon threads that are in a call from aborting the interpreter's exit.

A call's Python steps go through PyTorch, which aborts the process if the interpreter shuts down
while it has released the GIL. So just before that, such threads are stopped inside the library.
"""

import atexit
import threading
import time

from . import _core

#: Long beside the microseconds of Python that lie between two of a thread's native calls.
_GRACE_SECONDS = 0.02


class _AfterExitHandlers:
    """`atexit` drops its arguments after its last handler, which may join a daemon thread."""

    def __del__(self) -> None:
        # `multiprocessing` also drops the handlers when it starts a child.
        if not threading.main_thread().is_alive() and threading.active_count() > 1:
            _core.hold_other_threads()
            time.sleep(_GRACE_SECONDS)


def guard_exit() -> None:
    atexit.register(lambda _: None, _AfterExitHandlers())
