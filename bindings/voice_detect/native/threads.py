"""How many CPUs the process may use, and how concurrent runs share them."""

import contextlib
import functools
import math
import os
import threading
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")


def _read(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def cpu_quota(root: Path = _CGROUPS, membership: Path = Path("/proc/self/cgroup")) -> float:
    """The tightest cgroup limit in CPUs, from this process's groups up; infinite if none."""
    limits = []
    for line in _read(membership):
        group = Path(line.split(":", 2)[-1].lstrip("/"))
        for level in (group, *group.parents):
            version_1 = root / "cpu" / level
            limits.append(_read(root / level / "cpu.max"))
            limits.append(
                _read(version_1 / "cpu.cfs_quota_us") + _read(version_1 / "cpu.cfs_period_us")
            )
    return min(
        (
            int(limit[0]) / int(limit[1])
            for limit in limits
            if len(limit) == 2 and limit[0].isdigit()
        ),
        default=math.inf,
    )


_quota = functools.cache(cpu_quota)


def default_threads() -> int:
    """The CPUs that this process may really use, by its affinity and its cgroup's quota."""
    affinity = getattr(os, "sched_getaffinity", None)  # Linux only
    cpus = len(affinity(0)) if affinity else os.cpu_count() or 1
    return math.ceil(min(cpus, _quota()))


class _BlasLimit:
    """The limit is the process's, so the first call sets it and the last one puts it back."""

    def __init__(self) -> None:
        self._calls, self._limit, self._lock = 0, contextlib.ExitStack(), threading.Lock()
        if hasattr(os, "register_at_fork"):
            release = self._lock.release
            os.register_at_fork(
                before=self._lock.acquire, after_in_parent=release, after_in_child=release
            )

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Keeps NumPy's products on one thread: BLAS's others would spin on the networks' cores."""
        with self._lock:
            # The command line sets this variable, and so starts without importing threadpoolctl.
            if not self._calls and os.environ.get("OPENBLAS_NUM_THREADS") != "1":
                from threadpoolctl import get_cached_controller

                self._limit.enter_context(get_cached_controller().limit(limits=1, user_api="blas"))
            self._calls += 1
        try:
            yield
        finally:
            with self._lock:
                self._calls -= 1
                if not self._calls:
                    self._limit.close()


serial_blas = _BlasLimit().hold


class _Budget:
    """Counts the threads inside the C library, over all models."""

    def __init__(self) -> None:
        self._start_afresh()
        if hasattr(os, "register_at_fork"):
            # A child would inherit any lock that another thread held inside the library.
            os.register_at_fork(
                before=self._close_and_drain,
                after_in_parent=self._reopen,
                after_in_child=self._start_afresh,
            )

    def _start_afresh(self) -> None:
        self._door = threading.Lock()
        self._changed = threading.Condition()
        self._busy = 0

    def _close_and_drain(self) -> None:
        self._door.acquire()
        with self._changed:
            self._changed.wait_for(lambda: not self._busy)

    def _reopen(self) -> None:
        self._door.release()

    @contextlib.contextmanager
    def take(self, wanted: int, *, of: int = 1) -> Iterator[int]:
        """Grants up to `wanted` threads, as far as some `of` the total are idle; always one."""
        with self._door, self._changed:
            granted = max(1, min(wanted, of - self._busy))
            self._busy += granted
        try:
            yield granted
        finally:
            with self._changed:
                self._busy -= granted
                self._changed.notify_all()


BUDGET = _Budget()
