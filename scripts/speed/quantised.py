"""`int8` against ONNX Runtime and OpenVINO, each with its own calibrated static quantisation."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from gates.clips import Array
from markdown_tables import Table
from speed import peers
from speed.export import Export
from speed.networks import NETWORKS, Load, draw, milliseconds, peer_input
from speed.timing import Task, race
from voice_detect.arrays import unit
from voice_detect.native import Network

NAMES = ("campplus", "resnet34", "ecapa")
TABLE = Table(
    "int8",
    "Network | Clips | Threads | ONNX Runtime | OpenVINO | `int8` | Lead"
    " | Cosine, ONNX Runtime | Cosine, OpenVINO | Cosine, `int8`",
    keys=3,
    order=NETWORKS,
)
_CALIBRATION = Load("calibration", 2, 8, calls=24)


def rows(
    name: str, export: Export, *, loads: Sequence[Load], threads: int, seed: int, seconds: float
) -> Iterator[list[str]]:
    exact = Network(export.gguf, threads=threads)
    ours = Network(export.gguf, threads=threads, precision="int8")
    for_runtime, for_vino = _quantised(export, exact)
    # What OpenVINO leaves unquantised may be faster at either precision.
    hints = ["f32", "bf16"] if peers.has_bf16() else ["f32"]
    rivals = {hint: peers.open_vino(for_vino, threads, hint) for hint in hints}
    rivals["onnxruntime"] = peers.onnx_runtime(for_runtime, threads)

    for load in loads:
        calls = draw(load, seed)
        times: dict[str, float] = defaultdict(float)
        cosines = dict.fromkeys([*rivals, "ours"], 1.0)
        for clips in calls:
            batch = peer_input(exact, clips, export.input_rank)
            tasks: dict[str, Task] = {peer: partial(run, batch) for peer, run in rivals.items()}
            tasks["ours"] = partial(_embed, ours, clips)
            expected = unit(_embed(exact, clips))
            for who, taken in race(tasks, seconds=seconds / len(calls)).items():
                times[who] += taken
                found = unit(np.reshape(np.asarray(tasks[who]()), expected.shape))
                cosines[who] = min(cosines[who], float((found * expected).sum(axis=-1).min()))
        shown = "onnxruntime", min(hints, key=times.__getitem__), "ours"
        yield [
            *(name, load.name, str(threads)),
            *(milliseconds(times[who], calls) for who in shown),
            f"{min(times[peer] for peer in rivals) / times['ours']:.2f}x",
            *(f"{cosines[who]:.4f}" for who in shown),
        ]
    exact.close()
    ours.close()


def _embed(network: Network, clips: Sequence[Array]) -> Array:
    return np.concatenate([result["embedding"] for result in network.run(clips)])


def _quantised(export: Export, network: Network) -> tuple[Path, Path]:
    """The two peers' files, made again whenever the export is newer."""
    paths = export.onnx.with_suffix(".int8.onnx"), export.onnx.with_suffix(".int8.xml")
    for path, quantise in zip(paths, (_for_onnx_runtime, _for_open_vino), strict=True):
        if not path.exists() or path.stat().st_mtime < export.onnx.stat().st_mtime:
            calls = draw(_CALIBRATION, seed=0)
            quantise(export.onnx, path, [peer_input(network, c, export.input_rank) for c in calls])
    return paths


def _for_onnx_runtime(source: Path, path: Path, inputs: list[Array]) -> None:
    """Unsigned activations and signed weights, by channel: what VNNI multiplies."""
    from onnxruntime.quantization import QuantType, quant_pre_process, quantize_static

    feeds = ({"input": features} for features in inputs)
    with tempfile.TemporaryDirectory() as folder:
        folded = Path(folder, "folded.onnx")
        quant_pre_process(source, folded, skip_symbolic_shape=True)
        reader = SimpleNamespace(get_next=partial(next, feeds, None))
        quantize_static(
            folded,
            path,
            reader,
            per_channel=True,
            nodes_to_exclude=_on_shapes(folded),
            activation_type=QuantType.QUInt8,
        )


def _on_shapes(path: Path) -> list[str]:
    """The nodes that see only the input's shape. Calibrated, they would cap a clip's length."""
    import onnx

    from_values, names = {"input"}, []
    for node in onnx.load(path).graph.node:
        if node.op_type == "Shape" or from_values.isdisjoint(node.input):
            names.append(node.name)
        else:
            from_values.update(node.output)
    return names


def _for_open_vino(source: Path, path: Path, inputs: list[Array]) -> None:
    """NNCF's defaults, which are its preset for speed."""
    import nncf
    import openvino

    model = openvino.Core().read_model(source)
    quantised = nncf.quantize(model, nncf.Dataset(inputs), subset_size=len(inputs))
    openvino.save_model(quantised, path, compress_to_fp16=False)
