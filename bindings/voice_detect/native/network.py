"""One loaded GGUF, and the spreading of many clips over threads."""

import copy
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..arguments import checked
from ..arrays import Float32, Samples, unit
from ..errors import CancelledError, InputError, ModelError
from .library import Input, LoadedModel, Precision, Tensor, ffi, lib
from .threads import default_threads

_THREADS_PER_GRAPH = 8  # more only wait for each other
_GPU_LANES = 4  # while some graphs compute, the features of others are made
_GPU_GRAPH_SAMPLES = 40 * 16000  # a smaller graph is mostly the cost of its launches
_SAMPLES_PER_THREAD = 16000  # on a GPU; fewer take less time than starting the thread
_POLL_SECONDS = 0.05
_QUICK_SAMPLES = 10 * 16000  # so little audio is done before a cancellation would be missed


class Network:
    """A network on one device. Threads may share it, and on the CPU it survives a fork."""

    @checked
    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        threads: int | None = None,
        precision: Precision = "exact",
        device: str = "cpu",
    ) -> None:
        self.path = Path(path)
        self.threads = _thread_count(threads)
        self.precision: Precision = precision
        self.on_gpu = not device.startswith("cpu")
        self._loaded: LoadedModel | None = LoadedModel(
            self.path, precision=precision, device=device
        )
        pointer = self._loaded.pointer
        self.device: str = ffi.string(lib.vd_model_device(pointer)).decode()
        self.min_samples: int = lib.vd_model_min_samples(pointer)
        self.max_samples: int = lib.vd_model_max_samples(pointer)
        self.takes_masks: bool = lib.vd_model_takes_masks(pointer)
        self.architecture = self.text("general.architecture") or ""
        self.identity = self.text("voice_detect.identity") or ""
        if not self.identity:
            raise ModelError(f"{self.path}: metadata 'voice_detect.identity' is missing")
        self._widths: dict[str, int] = {}  # one for all shares

    def share(self, threads: int | None = None) -> Self:
        """Another reference to the same weights, with its own threads and its own `close`."""
        other = copy.copy(self)
        other._loaded, other.threads = self._model, _thread_count(threads)
        return other

    def close(self) -> None:
        """Drops this reference. The weights go with the last one, once its calls have ended."""
        self._loaded = None

    @property
    def _model(self) -> LoadedModel:
        if (loaded := self._loaded) is None:
            raise ModelError(f"{self.path}: the model is closed")
        return loaded

    @property
    def _lanes(self) -> int:
        """Graphs side by side."""
        return min(_GPU_LANES, self.threads) if self.on_gpu else self.threads

    def text(self, key: str) -> str | None:
        """A metadata string, if the file has it."""
        model = self._model
        value = lib.vd_model_text(model.pointer, key.encode())
        return ffi.string(value).decode(errors="replace") if value else None

    @property
    def results(self) -> dict[str, int]:
        """The name and width of each result."""
        if not self._widths:
            silence = np.zeros(max(self.min_samples, min(4000, self.max_samples)), np.float32)
            self._widths.update(
                {k: values.shape[1] for k, values in self.run([silence])[0].items()}
            )
        return self._widths

    def batch(self, n_samples: int) -> int:
        """How many clips of this length keep the device busy for one `run`."""
        return self._lanes * self._per_graph(n_samples)

    def _per_graph(self, n_samples: int) -> int:
        model = self._model  # held, in case another thread closes it
        return int(lib.vd_model_batch(model.pointer, n_samples))

    def run(
        self,
        clips: Sequence[Samples],
        *,
        masks: Sequence[Float32] | None = None,
        cancel: threading.Event | None = None,
    ) -> list[dict[str, Float32]]:
        """Each clip's results, as [frames, width]. A clip's masks are [masks, any frames]."""
        each_masks = [None] * len(clips) if masks is None else masks
        checked = [_checked(*pair) for pair in zip(clips, each_masks, strict=True)]
        found = self._run(checked, cancel)
        return [{name: tensor.values for name, tensor in each.items()} for each in found]

    def stages(self, samples: Samples) -> dict[str, Float32]:
        """The stages as [width, frames], and the results; the embedding is L2-normalised."""
        stages = {}
        for name, (values, is_stage) in self._run([_checked(samples)], stages=True)[0].items():
            stages[name] = (
                values.T.copy() if is_stage else values[0] if len(values) == 1 else values
            )
        if "embedding" in stages:
            stages["embedding"] = unit(stages["embedding"])
        return stages

    def _graphs(self, clips: Sequence[Input]) -> deque[list[int]]:
        """The clips of each graph. The longest go first, so that the threads end together."""
        order = sorted(range(len(clips)), key=lambda i: -len(clips[i].samples))
        graphs: deque[list[int]] = deque()
        first = 0
        while left := len(order) - first:
            length = len(clips[order[first]].samples)
            # As many graphs as keep the lanes even, unless that makes them too small to pay.
            needed = math.ceil(left / self._per_graph(length))
            even = needed + -(len(graphs) + needed) % self._lanes
            fewest = math.ceil(_GPU_GRAPH_SAMPLES / max(length, 1)) if self.on_gpu else 3
            count = math.ceil(left / max(needed, min(even, left // fewest)))
            graphs.append(order[first : first + count])
            first += count
        return graphs

    def _run(
        self,
        clips: Sequence[Input],
        cancel: threading.Event | None = None,
        *,
        stages: bool = False,
    ) -> list[dict[str, Tensor]]:
        model, graphs = self._model, self._graphs(clips)
        lanes = min(self._lanes, len(graphs))
        results: list[dict[str, Tensor]] = [{}] * len(clips)
        stop = ffi.new("bool *")

        def work() -> None:
            while not stop[0] and (indexes := _take(graphs)):
                batch = [clips[i] for i in indexes]
                # The last graphs ask for every thread, and get those that are idle.
                threads = self.threads if not graphs else self.threads // lanes
                if self.on_gpu:
                    useful = len(batch) * len(batch[0].samples) // _SAMPLES_PER_THREAD
                    threads = max(1, min(self.threads // lanes, useful))
                threads = min(threads, _THREADS_PER_GRAPH)
                found = model.compute(
                    batch, threads=threads, of=self.threads, stages=stages, cancel=stop
                )
                for index, tensors in zip(indexes, found, strict=True):
                    results[index] = tensors

        if cancel and cancel.is_set():
            raise CancelledError("cancelled")
        if lanes > 1 or sum(len(clip.samples) for clip in clips) > _QUICK_SAMPLES:
            _supervise(work, lanes, stop, cancel)
        else:
            work()
        return results


def _thread_count(threads: int | None) -> int:
    if threads is not None and threads < 1:
        raise InputError(f"the number of threads must be at least 1, not {threads}")
    return threads or default_threads()


def _take(graphs: deque[list[int]]) -> list[int]:
    try:
        return graphs.popleft()
    except IndexError:
        return []


def _supervise(
    work: Callable[[], None],
    count: int,
    stop: Any,
    cancel: threading.Event | None,
) -> None:
    """Runs `work` on new threads, while this one stays awake for Ctrl-C and for `cancel`."""
    errors: list[BaseException] = []

    def guarded() -> None:
        try:
            work()
        except BaseException as error:
            errors.append(error)
            stop[0] = True

    workers = [threading.Thread(target=guarded) for _ in range(count)]
    try:
        for worker in workers:
            worker.start()
        for worker in workers:
            while worker.is_alive():
                worker.join(_POLL_SECONDS)
                if cancel and cancel.is_set():
                    raise CancelledError("cancelled")
    finally:
        stop[0] = True  # whatever still runs ends at its next layer
    if errors:
        raise errors[0]


def _checked(samples: Samples, masks: Float32 | None = None) -> Input:
    if samples.ndim != 1 or samples.dtype.kind != "f":
        raise InputError(f"a clip is a 1-D array of floats, not {samples.dtype} {samples.shape}")
    if masks is not None:
        if masks.ndim != 2 or not masks.size:
            raise InputError(f"a clip's masks are a 2-D array that is not empty, not {masks.shape}")
        masks = np.ascontiguousarray(masks, np.float32)
    return Input(np.ascontiguousarray(samples, np.float32), masks)
