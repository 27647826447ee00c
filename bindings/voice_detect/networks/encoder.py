"""Speaker encoders: one vector for each clip."""

import io
import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import numpy as np

from ..audio import SAMPLE_RATE, Audio, Clip, Samples, Source, expand, pieces
from ..errors import AudioError, InputError, VoiceDetectWarning
from ..files import StrPath
from ..native import Network, Precision
from .batching import run_sources
from .embeddings import Embeddings, Vector
from .model import Model, load_once

S = TypeVar("S", bound=Source)

WHOLE_SECONDS = 180  # a clip up to this long goes through the network in one piece
PIECE_SECONDS = 30


class Encoder(Model):
    default = "campplus"
    role = "a speaker encoder"

    @staticmethod
    def fits(network: Network) -> bool:
        return "embedding" in network.results and "logits" not in network.results

    @property
    def dimensions(self) -> int:
        return self.network.results["embedding"]

    def embed(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        encoding: str | None = None,
        raw: bool = False,
    ) -> Vector:
        """The whole clip's vector, of unit length, or as the network gives it if `raw`."""
        clip = Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
        return self.embed_source(clip, raw=raw)

    def embed_many(
        self,
        inputs: Iterable[Audio] | StrPath,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        encoding: str | None = None,
        raw: bool = False,
        progress: Callable[[int, int], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> Embeddings:
        """Embeds audio, folders and list files on all threads.

        A bad input gives a warning and an entry in the result's `errors`; the rest go on.
        `progress` is called with the number of inputs done, and their total.
        """
        if isinstance(inputs, str | os.PathLike):
            inputs = [inputs]
        elif _is_one_clip(inputs):
            raise InputError("embed_many takes a list of inputs; for one input, use embed")
        clips = [
            Clip(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
            for audio in expand(inputs)
        ]
        results = []
        for _, result in self.embed_sources(clips, raw=raw, cancel=cancel):
            results.append(result)
            if isinstance(result, AudioError):
                warnings.warn(str(result), VoiceDetectWarning, stacklevel=2)
            if progress:
                progress(len(results), len(clips))
        return self.collect([clip.name for clip in clips], results, raw=raw)

    def embed_source(self, source: Source, *, raw: bool = False) -> Vector:
        [(_, result)] = self.embed_sources([source], raw=raw)
        if isinstance(result, AudioError):
            raise result
        return result

    def embed_sources(
        self, sources: Iterable[S], *, raw: bool = False, cancel: threading.Event | None = None
    ) -> Iterator[tuple[S, Vector | AudioError]]:
        """Each source with its vector or its error, in order and in bounded memory."""
        for outcome in run_sources(self.network, sources, _cut, cancel):
            if outcome.error:
                yield outcome.source, outcome.error
                continue
            vector = outcome.mean("embedding")
            norm = float(np.linalg.norm(vector.astype(np.float64)))
            if 0 < norm < np.inf:
                yield outcome.source, vector if raw else vector / np.float32(norm)
            else:
                message = f"{outcome.source.name}: {self.name} gives no finite vector for it"
                yield outcome.source, AudioError(message)

    def collect(
        self, names: list[str], results: list[Vector | AudioError], *, raw: bool
    ) -> Embeddings:
        """The results of `embed_sources` as one object."""
        vectors = np.full((len(names), self.dimensions), np.nan, np.float32)
        errors = {}
        for row, result in enumerate(results):
            if isinstance(result, AudioError):
                errors[row] = result
            else:
                vectors[row] = result
        return Embeddings(names, vectors, self.name, self.network.identity, raw, errors)


def _is_one_clip(inputs: object) -> bool:
    if isinstance(inputs, np.ndarray):  # an array of names, or of clips, is many
        return inputs.ndim == 1 and inputs.dtype.kind in "fiu"
    return isinstance(inputs, bytes | Clip | io.IOBase)


def _cut(blocks: Iterable[Samples]) -> Iterator[Samples]:
    return pieces(blocks, PIECE_SECONDS * SAMPLE_RATE, whole=WHOLE_SECONDS * SAMPLE_RATE)


def embed(
    audio: Audio,
    *,
    model: StrPath = Encoder.default,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    raw: bool = False,
    threads: int | None = None,
    precision: Precision = "exact",
    device: str = "cpu",
    token: str | None = None,
) -> Vector:
    """`Encoder.embed`, with a model that is loaded once in each process."""
    encoder = load_once(
        Encoder, model, threads=threads, precision=precision, device=device, token=token
    )
    return encoder.embed(
        audio, sample_rate=sample_rate, channel=channel, encoding=encoding, raw=raw
    )
