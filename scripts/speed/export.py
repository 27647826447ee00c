"""The peers' copy of a network: an ONNX export of its reference, without the front end."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from gguf import GGUFReader

from gates.clips import SECOND, Clip, read_recordings

# sherpa-onnx reads these from the files of the two networks that it is compared on.
_SHERPA_METADATA = {
    "campplus": {
        "framework": "3d-speaker",
        "language": "zh-en",
        "sample_rate": 16000,
        "output_dim": 192,
        "normalize_samples": 1,
        "feature_normalize_type": "global-mean",
    },
    "segmentation": {
        "model_type": "pyannote-segmentation-3.0",
        "sample_rate": 16000,
        "window_size": 160000,
        "receptive_field_size": 991,
        "receptive_field_shift": 270,
        "num_speakers": 3,
        "powerset_max_classes": 2,
        "num_classes": 7,
    },
}


@dataclass(frozen=True)
class Export:
    onnx: Path
    gguf: Path
    source: str  # the hash of the checkpoint that the GGUF came from
    input_rank: int
    flop_polynomial: list[float]  # in the clip's seconds

    def flops(self, samples: int) -> float:
        """The reference's multiplications and additions in convolutions and matrix products."""
        return float(np.polyval(self.flop_polynomial, samples / SECOND))


def exported(
    name: str, folder: Path, checkouts: Sequence[Path], fixed_samples: int | None
) -> Export:
    """Made on first use, which alone needs torch, and again if the GGUF's weights change."""
    onnx, gguf, facts = (folder / f"{name}.{suffix}" for suffix in ("onnx", "gguf", "onnx.json"))
    if not (facts.exists() and json.loads(facts.read_text()).get("source") == _source(gguf)):
        from gates import references
        from gates.prepare import prepare

        references.use_checkouts(checkouts)
        export = _export(name, prepare(name, folder).checkpoint, onnx, gguf, fixed_samples)
        facts.write_text(json.dumps(asdict(export), default=str))
    return Export(**json.loads(facts.read_text()) | {"onnx": onnx, "gguf": gguf})


def _source(gguf: Path) -> str:
    return str(GGUFReader(gguf).fields["voice_detect.source_sha256"].contents())


def _export(name: str, checkpoint: Path, path: Path, gguf: Path, fixed: int | None) -> Export:
    import onnx
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    from gates import references
    from speed.peers import onnx_runtime

    reference, recordings = references.load(checkpoint), read_recordings()
    lengths = [fixed] if fixed else [2 * SECOND, 4 * SECOND, 6 * SECOND]
    waveforms = [torch.from_numpy(Clip("speech", n).render(recordings))[None] for n in lengths]
    inputs = [reference.front_end(waveform) for waveform in waveforms]

    flops = []
    for features in inputs:  # the counter cannot see into fused LSTMs or attention
        counter = FlopCounterMode(display=False)
        with (
            counter,
            torch.backends.mkldnn.flags(False, allow_tf32=None),
            sdpa_kernel(SDPBackend.MATH),
        ):
            expected = reference(features).numpy()
        flops.append(counter.get_total_flops())
    polynomial = np.polyfit(np.divide(lengths, SECOND), flops, len(lengths) - 1)

    free_axes = {0: "batch"} | {
        axis: "time" for axis, size in enumerate(inputs[0].shape) if size != inputs[-1].shape[axis]
    }
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            reference,
            (inputs[0],),
            path,
            input_names=["input"],
            output_names=["output"],
            dynamic_axes={"input": free_axes},
            opset_version=20,
            dynamo=False,
        )
    if name in _SHERPA_METADATA:
        model = onnx.load(path)
        onnx.helper.set_model_props(model, {k: str(v) for k, v in _SHERPA_METADATA[name].items()})
        onnx.save(model, path)

    error = np.abs(onnx_runtime(path, 1)(inputs[-1].numpy()) - expected).max()
    if not error <= 1e-2 * np.abs(expected).max():
        raise ValueError(f"{path}: the export differs from its reference by {error:.1e}")
    return Export(path, gguf, _source(gguf), inputs[0].ndim, polynomial.tolist())
