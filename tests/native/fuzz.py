"""Changes model files at random, then loads and runs them:  fuzz.py SECONDS [SEED]

A refusal is right, and so is a finite result. A crash or a hang is the fault that this looks for.
To have the sanitizers watch, after `scripts/build/check_c.sh sanitize`:

    ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD=$(cc -print-file-name=libasan.so) \\
    VOICE_DETECT_LIBRARY=build/c/libvoice_detect.so PYTHONPATH=tests python tests/native/fuzz.py 600
"""

import faulthandler
import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from native.gguf_files import EVERY_MODEL, small_model
from voice_detect import AudioError, DeviceError, ModelError
from voice_detect.native import Network

NUMBERS = [-1, 0, 0.5, 1, 2, 3, 5, 7, 16, 17, 64, 400, 511, 4096, 8000, 2**31, 1e30, np.nan]
TEXTS = ["", "kaldi", "speechbrain", "waveform", "zeros", "layer", "group", "titanet", "campplus"]


def resized(values, old, new):
    return np.resize(values, [new if size == old else size for size in values.shape])


def change_metadata(parts, rng):
    key = rng.choice(list(parts.metadata))
    value = parts.metadata.pop(key)
    if isinstance(value, list) and value and rng.random() < 0.7:
        parts.metadata[key] = [rng.choice([number, rng.choice(NUMBERS)]) for number in value]
    elif rng.random() < 0.9:
        parts.metadata[key] = rng.choice(TEXTS if isinstance(value, str) else [*NUMBERS, [], "1"])


def change_one_shape(parts, rng):
    name = rng.choice(list(parts.tensors))
    shape = [*parts.tensors[name].shape] or [1]
    shape[rng.randrange(len(shape))] = rng.choice([0, 1, 2, 3, 9, 65])
    parts.tensors[name] = np.resize(
        parts.tensors[name], rng.choice([shape, shape[1:], [*shape, 1]])
    )


def change_a_size_throughout(parts, rng):
    """The tensors of one scope keep agreeing, so that the change reaches deeper checks."""
    name = rng.choice(list(parts.tensors))
    scope = ".".join(name.split(".")[: rng.randrange(4)])
    old = rng.choice(parts.tensors[name].shape or [1])
    new = rng.choice([1, 2, 3, old + 1, 2 * old, max(1, old // 2)])
    for each in [each for each in parts.tensors if each.startswith(scope)]:
        parts.tensors[each] = resized(parts.tensors[each], old, new)


def drop_a_scope(parts, rng):
    scope = ".".join(rng.choice(list(parts.tensors)).split(".")[: rng.randrange(1, 5)])
    kept = {name: values for name, values in parts.tensors.items() if not name.startswith(scope)}
    parts.tensors = kept or parts.tensors


def changed_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 4])):
        at = rng.randrange(min(len(data), rng.choice([64, 2000, 20000])))
        data[at] = rng.choice([0, 1, 4, 9, 127, 255, rng.randrange(256)])
    return data[: rng.choice([len(data), rng.randrange(len(data))])]


def trial(models, seed, path):
    rng = random.Random(seed)
    parts = rng.choice(models).copy()
    changes = [change_metadata, change_one_shape, change_a_size_throughout, drop_a_scope]
    chosen = rng.choices(changes, [3, 1, 4, 1], k=rng.choice([0, 1, 1, 1, 1, 2]))
    for change in chosen:
        change(parts, rng)
    path.write_bytes(parts.bytes() if chosen else changed_bytes(parts.bytes(), rng))
    try:
        device = rng.choice(["cpu", "cpu", "cpu", "cpu:stock"])
        precision = rng.choice(["exact", "fast", "int8"])
        network = Network(path, threads=1, precision=precision, device=device)
        lengths = [min(network.min_samples + extra, network.max_samples) for extra in (0, 700)]
        results = network.run([np.sin(np.arange(length, dtype=np.float32)) for length in lengths])
    except (ModelError, AudioError, DeviceError) as error:
        return type(error).__name__
    assert all(np.isfinite(values).all() for result in results for values in result.values())
    return "ran"


def fuzz(seeds, seconds=np.inf):
    """Counts the outcomes. The seed that is being tried stands last on standard error."""
    outcomes, end = Counter(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory() as folder:
        models = [small_model(architecture, Path(folder)) for architecture in EVERY_MODEL]
        for seed in seeds:
            print(seed, end="\r", file=sys.stderr, flush=True)
            faulthandler.dump_traceback_later(300, exit=True, file=sys.__stderr__)
            outcomes[trial(models, seed, Path(folder, "changed.gguf"))] += 1
            if time.monotonic() > end:
                break
    faulthandler.cancel_dump_traceback_later()
    return outcomes


if __name__ == "__main__":
    first = int(sys.argv[2]) if len(sys.argv) > 2 else random.randrange(10**9)
    print(first, dict(fuzz(range(first, 10**10), float(sys.argv[1]))))
