"""Run the publisher's own code on a checkpoint, from the waveform, and write the stages.

Needs the environment of reference_env.sh. `parity.py` then holds our library against the file.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from gates import references
from gates.baseline import SUFFIX, Baseline, Case, Origin
from gates.clips import SAMPLES, Array, Clip, read_recordings
from gates.limits import limit
from gates.prepare import stated
from gates.references.base import Reference
from voice_detect.convert import ConvertError, convert
from voice_detect.errors import VoiceDetectError
from voice_detect.store.install import sha256_of


def generate(
    checkpoint: Path,
    *,
    name: str,
    weights: str = "own",
    audio: Sequence[Path] = SAMPLES,
    settings: Mapping[str, str] | None = None,
    max_samples: int | None = None,
) -> Baseline:
    recordings = read_recordings(audio)
    reference = references.load(checkpoint, settings)
    clips = reference.clips(recordings)
    if max_samples:
        most = max(max_samples, reference.shortest)
        clips = [replace(clip, samples=min(clip.samples, most)) for clip in clips]
    clips = list(dict.fromkeys(clips))
    waveforms = [clip.render(recordings) for clip in clips]
    single = [_stages(reference, waveform) for waveform in waveforms]

    torch.set_default_dtype(torch.float64)  # windows and mel banks are made in the default dtype
    try:
        reference = references.load(checkpoint, settings).double()
        double = [_stages(reference, waveform) for waveform in waveforms]
    finally:
        torch.set_default_dtype(torch.float32)

    float64 = _rounding_beyond_gates(clips, single, double)
    cases = [
        Case(clip, waveform, {s: (b if s in float64 else a)[s].astype(np.float32) for s in a})
        for clip, waveform, a, b in zip(clips, waveforms, single, double, strict=True)
    ]
    return Baseline(Origin(name, weights, reference.code, sha256_of(checkpoint), float64), cases)


Stages = dict[str, NDArray[np.floating]]


@torch.inference_mode()
def _stages(reference: Reference, samples: Array) -> Stages:
    waveform = torch.tensor(samples, dtype=torch.get_default_dtype())[None]
    return {name: values.numpy() for name, values in reference.stages(waveform).items()}


def _rounding_beyond_gates(
    clips: Sequence[Clip], single: Sequence[Stages], double: Sequence[Stages]
) -> dict[str, float]:
    """The stages in which the reference's own float32 rounding fails a gate, and by how much."""
    beyond = {}
    for stage in single[0]:
        rounding = [np.abs(a[stage] - b[stage]).max() for a, b in zip(single, double, strict=True)]
        if any(
            worst > limit(stage, single[0], clip)
            for clip, worst in zip(clips, rounding, strict=True)
        ):
            beyond[stage] = float(max(rounding))
    return beyond


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("audio", type=Path, nargs="*", help="speech; by default the samples")
    parser.add_argument("-o", "--output", type=Path, required=True, help=f"NAME{SUFFIX}")
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="as given to `convert`"
    )
    parser.add_argument(
        "--checkout", type=Path, action="append", default=[], help="the publisher's repository"
    )
    options = parser.parse_intermixed_args(arguments)
    references.use_checkouts(options.checkout)
    given = dict(setting.partition("=")[::2] for setting in options.set)
    try:
        with tempfile.TemporaryDirectory() as folder:  # to read the configuration beside it
            conversion = convert(options.checkpoint, Path(folder, "model.gguf"), settings=given)
        baseline = generate(
            options.checkpoint,
            name=options.output.name.removesuffix(SUFFIX),
            audio=options.audio or SAMPLES,
            settings=stated(conversion) | given,
        )
        baseline.write(options.output)
    except ConvertError as error:
        parser.exit(2, f"{parser.prog}: {options.checkpoint}: {error}\n")
    except (OSError, ValueError, ImportError, VoiceDetectError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")
    print(f"{options.output}: {len(baseline.cases)} clips through {baseline.origin.code}")
    for stage, rounding in baseline.origin.float64.items():
        print(f"{stage} is from a float64 run: float32 rounding reaches {rounding:.1e}")


if __name__ == "__main__":
    main()
