"""Speaker encoders: one vector for each clip."""

import io
import threading
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar, Unpack

import numpy as np

from ..arguments import checked
from ..arrays import Float32, Samples, unit
from ..audio import SAMPLE_RATE, Audio, Clip, Monitor, Progress, Reading, Source, chunks
from ..audio.listing import as_clips
from ..errors import AudioError, InputError, warn
from ..files import StrPath
from ..native import Network
from ..scoring.embeddings import Embeddings
from .batching import run_sources
from .loader import Model, Options, keep, split

S = TypeVar("S", bound=Source)

WHOLE_SECONDS = 180  # a clip up to this long goes through the network in one chunk
CHUNK_SECONDS = 30


class Encoder(Model):
    """A speaker encoder, which turns a clip into an embedding."""

    default = "campplus"
    role = "a speaker encoder"

    @staticmethod
    def fits(network: Network) -> bool:
        return "embedding" in network.results and "logits" not in network.results

    @property
    def dimensions(self) -> int:
        return self.network.results["embedding"]

    @checked
    def embed(self, audio: Audio, *, raw: bool = False, **reading: Unpack[Reading]) -> Float32:
        """The whole clip's vector, of unit length, or as the network gives it if `raw`."""
        return self.embed_source(Source(Clip(audio, **reading)), raw=raw)

    @checked
    def embed_many(
        self,
        inputs: Iterable[Audio] | StrPath,
        *,
        raw: bool = False,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **reading: Unpack[Reading],
    ) -> Embeddings:
        """Embeds audio, folders and list files on all threads.

        A bad input gives a warning and an entry in the result's `errors`; the rest go on.
        """
        if _is_one_clip(inputs):
            raise InputError("embed_many takes a list of inputs; for one input, use embed")
        inputs = list(inputs) if isinstance(inputs, np.ndarray) else inputs
        sources, results = [Source(clip) for clip in as_clips(inputs, reading)], []
        for _, result in self.embed_sources(sources, raw=raw, cancel=cancel):
            results.append(result)
            if isinstance(result, AudioError):
                warn(str(result))
            Monitor(progress).report(len(results), len(sources))
        return self.collect(sources, results, raw=raw)

    def embed_source(self, source: Source, *, raw: bool = False) -> Float32:
        [(_, result)] = self.embed_sources([source], raw=raw)
        if isinstance(result, AudioError):
            raise result
        return result

    def embed_sources(
        self, sources: Iterable[S], *, raw: bool = False, cancel: threading.Event | None = None
    ) -> Iterator[tuple[S, Float32 | AudioError]]:
        """Each source with its vector or its error, in order and in bounded memory."""
        for outcome in run_sources(self.network, sources, _cut, cancel):
            if outcome.error:
                yield outcome.source, outcome.error
                continue
            vector = outcome.mean("embedding")
            if np.isfinite(vector).all() and vector.any():
                yield outcome.source, vector if raw else unit(vector, np.float64)
            else:
                message = f"{outcome.source.name}: {self.name} gives no finite vector for it"
                yield outcome.source, AudioError(message)

    def collect(
        self, sources: Sequence[Source], results: list[Float32 | AudioError], *, raw: bool
    ) -> Embeddings:
        """The results of `embed_sources` as one object."""
        vectors = np.full((len(sources), self.dimensions), np.nan, np.float32)
        errors = {}
        for row, result in enumerate(results):
            if isinstance(result, AudioError):
                errors[row] = result
            else:
                vectors[row] = result
        names = [source.name for source in sources]
        notes = {row: tuple(source.notes) for row, source in enumerate(sources) if source.notes}
        return Embeddings(names, vectors, self.name, self.network.identity, raw, errors, notes)


def _is_one_clip(inputs: object) -> bool:
    if isinstance(inputs, np.ndarray):  # an array of names, or of clips, is many
        return inputs.ndim == 1 and inputs.dtype.kind in "fiu"
    return isinstance(inputs, bytes | io.IOBase)


def _cut(blocks: Iterable[Samples]) -> Iterator[Samples]:
    return chunks(blocks, CHUNK_SECONDS * SAMPLE_RATE, whole=WHOLE_SECONDS * SAMPLE_RATE)


@checked
def embed(
    audio: Audio,
    *,
    model: Encoder | StrPath | None = None,
    raw: bool = False,
    **options: Unpack[Options],
) -> Float32:
    """`Encoder.embed`, with a model that is loaded once in each process."""
    reading, runtime = split(options)
    return keep(Encoder(model, **runtime)).embed(audio, raw=raw, **reading)
