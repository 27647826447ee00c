"""Each network against ONNX Runtime and OpenVINO: our time has the front end in it, theirs not."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from gates.clips import SECOND, Array, Clip, read_recordings
from markdown_tables import Table
from speed import peers
from speed.export import Export
from speed.timing import Task, race
from voice_detect.native import Network


@dataclass(frozen=True)
class Load:
    """`calls` calls, each on `batch` clips of a length drawn between two numbers of seconds."""

    name: str
    shortest: float
    longest: float
    calls: int = 1
    batch: int = 1


SHORT, LONG = Load("short", 2, 3, calls=3), Load("long", 10, 30)
WINDOW = Load("1 window", 64600 / SECOND, 64600 / SECOND)  # the spoof detectors'

# The names are those of gates.subjects.
NETWORKS: dict[str, Sequence[Load]] = {
    "campplus": (SHORT, LONG),
    "resnet34": (SHORT, LONG),
    "eres2net": (SHORT, LONG),
    "ecapa": (SHORT, LONG),
    "segmentation": (Load("8 windows", 10, 10, batch=8), Load("32 windows", 10, 10, batch=32)),
    "emotion": (SHORT, LONG),
    "age-gender": (Load("short", 2, 3), Load("long", 10, 12)),
    "aasist": (WINDOW,),
    "aasist-l": (WINDOW,),
    "xvector": (SHORT, LONG),
    "wavlm-sv": (SHORT, LONG),
    "redimnet": (SHORT, LONG),
    "titanet-small": (SHORT, LONG),
    "rawnet2": (WINDOW, replace(WINDOW, name="6 windows", batch=6)),
}

TABLE = Table(
    "networks",
    "Network | Kernels | Clips | Threads | ONNX Runtime | OpenVINO | OpenVINO bf16 | `exact`"
    " | `fast` | `exact` lead | `fast` lead | `fast` over bf16 | Peer of peak | `exact` of peak",
    keys=4,
    order=NETWORKS,
)


def fixed_samples(name: str) -> int | None:
    """The one length that a network is run on, if there is only one."""
    lengths = {seconds for load in NETWORKS[name] for seconds in (load.shortest, load.longest)}
    return round(lengths.pop() * SECOND) if len(lengths) == 1 else None


def rows(
    name: str,
    export: Export,
    *,
    loads: Sequence[Load],
    threads: int,
    avx2: bool,
    peak: float,
    seed: int,
    seconds: float,
) -> Iterator[list[str]]:
    device = "cpu:avx2" if avx2 else "cpu"
    exact = Network(export.gguf, threads=threads, precision="exact", device=device)
    fast = Network(export.gguf, threads=threads, precision="fast", device=device)
    rivals = {"openvino": peers.open_vino(export.onnx, threads, "f32")}
    if not avx2:  # ONNX Runtime cannot be held to AVX2, and bf16 needs more
        rivals["onnxruntime"] = peers.onnx_runtime(export.onnx, threads)
        if peers.has_bf16():
            rivals["bf16"] = peers.open_vino(export.onnx, threads, "bf16")

    for load in loads:
        calls = draw(load, seed)
        times: dict[str, float] = defaultdict(float)
        for clips in calls:
            batch = peer_input(exact, clips, export.input_rank)
            tasks: dict[str, Task] = {peer: partial(run, batch) for peer, run in rivals.items()}
            tasks |= {"exact": partial(exact.run, clips), "fast": partial(fast.run, clips)}
            for who, taken in race(tasks, seconds=seconds / len(calls)).items():
                times[who] += taken
        lengths = [len(clip) for clips in calls for clip in clips]
        at_peak = sum(map(export.flops, lengths)) / (peak * threads)
        best = min(times["openvino"], times.get("onnxruntime", np.inf))
        yield [
            *(name, exact.device.removeprefix("cpu:"), load.name, str(threads)),
            *(
                milliseconds(times[who], calls) if who in times else "-"
                for who in ("onnxruntime", "openvino", "bf16", "exact", "fast")
            ),
            f"{best / times['exact']:.2f}x",
            f"{best / times['fast']:.2f}x",
            f"{times['bf16'] / times['fast']:.2f}x" if "bf16" in times else "-",
            f"{at_peak / best:.0%}",
            f"{at_peak / times['exact']:.0%}",
        ]
    exact.close()
    fast.close()


def milliseconds(seconds: float, calls: Sequence[Sequence[Array]]) -> str:
    """For each second of audio."""
    return f"{1000 * seconds * SECOND / sum(len(clip) for clips in calls for clip in clips):.3g}"


def draw(load: Load, seed: int) -> list[list[Array]]:
    recordings = read_recordings()
    seconds = np.random.default_rng(seed).uniform(load.shortest, load.longest, load.calls)
    return [
        [Clip("speech", round(s * SECOND), call + i).render(recordings) for i in range(load.batch)]
        for call, s in enumerate(seconds)
    ]


def peer_input(network: Network, clips: Sequence[Array], rank: int) -> Array:
    """[batch, frames, mels] from our own front end, or else the waveforms."""
    if network.text("frontend.kind") == "waveform":
        return np.stack(clips).reshape(len(clips), *[1] * (rank - 2), -1)
    return np.ascontiguousarray([network.stages(clip)["fbank"].T for clip in clips])
