"""The named stages of one run, to compare with the publisher's code."""

import itertools
import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..audio import SAMPLE_RATE, Audio, Clip, Samples, pieces
from ..errors import AudioError, VoiceDetectWarning
from ..files import StrPath, atomic_write, check_outputs
from ..native import Precision
from .batching import check_length
from .encoder import WHOLE_SECONDS, Encoder
from .model import Model, load_once

FORMAT_VERSION = 1

Stages = dict[str, NDArray[np.float32]]


@dataclass
class _Decoded:
    name: str
    rest: Iterator[Samples]

    def blocks(self) -> Iterator[Samples]:
        return self.rest


def dump(
    audio: Audio,
    output: StrPath | None = None,
    *,
    model: StrPath = Encoder.default,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    threads: int | None = None,
    precision: Precision = "exact",
    device: str = "cpu",
    token: str | None = None,
) -> Stages:
    """Any network's stages for the whole clip, also written to the GGUF file `output` if given.

    Past 3 minutes there is no single run, and an encoder gives only its averaged `embedding`.
    """
    clip = Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
    runtime = {"threads": threads, "precision": precision, "device": device, "token": token}
    network = load_once(Model, model, **runtime).network
    if output is not None:
        check_outputs([output], [clip.name, network.path])
    whole = WHOLE_SECONDS * SAMPLE_RATE
    parts = pieces(clip.blocks(), whole // 2, whole=whole)
    head = list(itertools.islice(parts, 2))
    if len(head) < 2:
        check_length(network, clip.name, sum(map(len, head)))
        try:
            stages = network.stages(head[0])
        except AudioError as error:
            raise AudioError(f"{clip.name}: {error}") from None
    elif Encoder.fits(network):
        message = f"{clip.name}: longer than {WHOLE_SECONDS} s, so only `embedding` is dumped"
        warnings.warn(message, VoiceDetectWarning, stacklevel=2)
        source = _Decoded(clip.name, itertools.chain(head, parts))
        stages = {"embedding": load_once(Encoder, model, **runtime).embed_source(source)}
    else:
        raise AudioError(f"{clip.name}: too long: this model's dump takes {WHOLE_SECONDS} s")
    if output is not None:
        _write(output, stages, network.architecture, network.identity)
    return stages


def _write(path: StrPath, stages: Stages, architecture: str, identity: str) -> None:
    import gguf

    writer = gguf.GGUFWriter(None, architecture)
    writer.add_uint32("voice_detect.dump_version", FORMAT_VERSION)
    writer.add_string("voice_detect.identity", identity)
    for name, values in stages.items():
        writer.add_tensor(name, np.ascontiguousarray(values))
    with atomic_write(path, private=True) as file:
        writer.fout = [file]  # type: ignore[list-item]  # given a path, it would write in place
        writer.state = gguf.WriterState.EMPTY
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
