"""Times a GPU: the encoders against PyTorch, and an hour of diarization.

Needs a CUDA build of voice-detect, in the environment of reference_env.sh with a CUDA PyTorch.
FOLDER is as for gates.run_all. CONVERSATIONS holds recordings with an RTTM file beside each.
"""

import argparse
import copy
import statistics
import tempfile
import time
import wave
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import numpy as np
import torch

from gates import references
from gates.clips import SECOND, read_recordings
from gates.prepare import prepare
from markdown_tables import Row, Table, add_write_option, duration
from voice_detect import Diarizer, Turn
from voice_detect.audio import load
from voice_detect.audio.listing import audio_files
from voice_detect.evaluation.der import score_turns
from voice_detect.formats.rttm import read_rttm
from voice_detect.native import Network, Precision, default_threads

ENCODERS = Table("gpu-encoders", "Model | Precision | Clips | Ours, ms | PyTorch, ms | Lead")
DIARIZATION = Table("gpu-diarization", "Device | Precision | An hour takes | DER")
PRECISIONS: tuple[Precision, ...] = ("exact", "fast")
BATCH = 64
HOUR = 3600 * SECOND


def medians(tasks: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each task's median time. They take turns, after rounds that let cuDNN choose its kernels."""
    times: dict[str, list[float]] = {name: [] for name in tasks}
    for _ in range(2 + rounds):
        for name, task in tasks.items():
            start = time.perf_counter()
            task()
            times[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[2:]) for name, each in times.items()}


@torch.inference_mode()
def run_torch(model: torch.nn.Module, features: torch.Tensor, *, half: bool) -> None:
    """PyTorch is spared the filterbank: it starts from features in pinned memory."""
    with torch.autocast("cuda", torch.float16, enabled=half):
        for batch in torch.split(features, BATCH):
            model(batch.cuda(non_blocking=True)).cpu()


def time_encoder(name: str, folder: Path, device: str) -> Iterator[Row]:
    prepared = prepare(name, folder)
    reference = references.load(prepared.checkpoint)
    speech = np.concatenate(read_recordings())
    starts = np.linspace(0, len(speech) - 3 * SECOND, BATCH).astype(int)
    clips = [speech[start : start + 3 * SECOND] for start in starts] * 8
    features = [reference.front_end(torch.from_numpy(clip)[None]) for clip in clips[:BATCH]]
    pinned = torch.cat(features * 8).pin_memory()
    layouts = {"first": reference.cuda(), "last": copy.deepcopy(reference)}
    for module in layouts["last"].modules():
        if isinstance(module, torch.nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)

    for precision in PRECISIONS:
        network = Network(prepared.model, device=device, precision=precision)
        for count in (1, BATCH, len(clips)):
            tasks: dict[str, Callable[[], object]] = {
                layout: partial(run_torch, model, pinned[:count], half=precision == "fast")
                for layout, model in layouts.items()
            }
            tasks["ours"] = partial(network.run, clips[:count])
            times = medians(tasks, rounds=5 if count > BATCH else 25)
            ours, theirs = times.pop("ours"), min(times.values())
            figures = (f"{figure:.2f}" for figure in (ours * 1e3, theirs * 1e3, theirs / ours))
            yield [f"`{name}`", f"`{precision}`", str(count), *figures]


def write_hour(conversations: Path, path: Path) -> list[Turn]:
    """The recordings end to end, as often as an hour needs. Returns who speaks when."""
    recordings = [Path(file) for file in audio_files(conversations)]
    turns, done = [], 0
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SECOND, 0, "NONE", ""))
        while done < HOUR:
            recordings.append(recording := recordings.pop(0))
            samples, offset = load(recording)[: HOUR - done], done / SECOND
            file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
            (labels,) = read_rttm(recording.with_suffix(".rttm")).values()
            turns += [Turn(t.start + offset, t.end + offset, t.speaker) for t in labels]
            done += len(samples)
    return turns


def time_diarization(folder: Path, conversations: Path, device: str) -> Iterator[Row]:
    encoder, segmentation = (prepare(name, folder).model for name in ("campplus", "segmentation"))
    with tempfile.TemporaryDirectory() as scratch:
        truth = write_hour(conversations, hour := Path(scratch, "hour.wav"))
        for where in (device, "cpu"):
            for precision in PRECISIONS:
                with Diarizer(
                    encoder, segmentation=segmentation, device=where, precision=precision
                ) as diarizer:
                    times = []
                    for _ in range(2 if where == "cpu" else 6):
                        start = time.perf_counter()
                        result = diarizer.diarize(hour)
                        times.append(time.perf_counter() - start)
                der = score_turns(truth, result, uem=[(0, HOUR / SECOND)]).der
                taken = duration(statistics.median(times[1:]))  # the first run warms up
                yield [f"`{where}`", f"`{precision}`", taken, f"{der:.2%}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("conversations", type=Path, nargs="?")
    parser.add_argument("--device", default="cuda")
    add_write_option(parser)
    options = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False  # float32 is to mean float32
    setup = f"{default_threads()} threads; {torch.cuda.get_device_name()}"
    names, folder, device = ("campplus", "resnet34"), options.folder, options.device
    rows = [row for name in names for row in time_encoder(name, folder, device)]
    ENCODERS.report(rows, write=options.write, setup=f"{setup}; PyTorch {torch.__version__}")
    if options.conversations:
        rows = list(time_diarization(folder, options.conversations, device))
        DIARIZATION.report(rows, write=options.write, setup=setup)


if __name__ == "__main__":
    main()
