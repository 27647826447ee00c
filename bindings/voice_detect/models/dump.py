"""The named stages of one run, to compare with the publisher's code."""

import itertools
from collections.abc import Iterator
from typing import Unpack

import numpy as np

from ..arguments import checked
from ..arrays import Float32, Samples
from ..audio import SAMPLE_RATE, Audio, Clip, Source, chunks
from ..audio.guard import check_outputs
from ..errors import AudioError, warn
from ..files import StrPath, atomic_write
from .batching import check_length
from .encoder import WHOLE_SECONDS, Encoder
from .loader import Model, Options, keep, split

FORMAT_VERSION = 1

Stages = dict[str, Float32]


class _Decoded(Source):
    def __init__(self, clip: Clip, rest: Iterator[Samples]) -> None:
        super().__init__(clip)
        self._rest = rest

    def blocks(self) -> Iterator[Samples]:
        return self._rest


@checked
def dump(
    audio: Audio,
    output: StrPath | None = None,
    *,
    model: Model | StrPath = Encoder.default,
    **options: Unpack[Options],
) -> Stages:
    """Any network's stages for the whole clip, also written to the GGUF file `output` if given.

    Past 3 minutes there is no single run, and an encoder gives only its averaged `embedding`.
    """
    reading, runtime = split(options)
    clip, loaded = Clip(audio, **reading), keep(Model(model, **runtime))
    network = loaded.network
    if output is not None:
        check_outputs([output], [clip.name, network.path])
    whole = WHOLE_SECONDS * SAMPLE_RATE
    parts = chunks(Source(clip).blocks(), whole // 2, whole=whole)
    head = list(itertools.islice(parts, 2))
    if len(head) < 2:
        check_length(network, clip.name, sum(map(len, head)))
        try:
            stages = network.stages(head[0])
        except AudioError as error:
            raise AudioError(f"{clip.name}: {error}") from None
    elif Encoder.fits(network):
        message = f"{clip.name}: longer than {WHOLE_SECONDS} s, so only `embedding` is dumped"
        warn(message)
        source = _Decoded(clip, itertools.chain(head, parts))
        stages = {"embedding": Encoder(loaded).embed_source(source)}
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
