"""The vectors of a set of readers' utterances, at each length and in each band."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import soxr
from numpy.typing import NDArray
from scipy.signal import butter, sosfilt

from voice_detect.arrays import Float64, Samples
from voice_detect.audio import SAMPLE_RATE, Bandwidth, Clip, load
from voice_detect.results import Region
from voice_detect.scoring.decision import BANDS, Voiceprint
from voice_detect.scoring.vectors import normalize
from voice_detect.speakers.extractor import EmbeddingExtractor

LENGTHS = (0.5, 1.0, 1.5, 2.0, 3.0, np.inf)  # seconds of speech; the last is the whole utterance
WHOLE = len(LENGTHS) - 1


@dataclass(frozen=True)
class Readers:
    speakers: NDArray[np.intp]  # [utterances]
    chapters: NDArray[np.intp]
    female: NDArray[np.bool_]
    units: Float64  # [bands, lengths, utterances, dimensions]
    seconds: Float64  # [bands, lengths, utterances], of speech
    bands: NDArray[np.intp]  # likewise; the one that the clip is taken for

    def __getitem__(self, chosen: NDArray[np.bool_]) -> "Readers":
        labels = self.speakers[chosen], self.chapters[chosen], self.female[chosen]
        at = np.s_[:, :, chosen]
        return Readers(*labels, self.units[at], self.seconds[at], self.bands[at])

    @cached_property
    def nontarget(self) -> NDArray[np.bool_]:
        """[utterances, utterances]"""
        return np.not_equal.outer(self.speakers, self.speakers)

    @cached_property
    def target(self) -> NDArray[np.bool_]:
        """Only pairs from different chapters, which were recorded at different times."""
        return ~self.nontarget & np.not_equal.outer(self.chapters, self.chapters)

    def voiceprint(self, band: int, length: int, utterance: int) -> Voiceprint:
        at = band, length, utterance
        return Voiceprint(self.units[at], float(self.seconds[at]), BANDS[self.bands[at]])


def in_band(samples: Samples, band: str) -> Samples:
    """A phone line passes 300 to 3400 Hz, and codes each sample in 8 bits of mu-law."""
    if band == "wide":
        return samples
    narrow = soxr.resample(samples, SAMPLE_RATE, 8000)
    if band == "line":
        narrow = sosfilt(butter(4, [300, 3400], "bandpass", fs=8000, output="sos"), narrow)
        codes = np.round(127 * np.log1p(255 * np.abs(narrow)) / np.log(256))
        narrow = np.sign(narrow) * np.expm1(codes / 127 * np.log(256)) / 255
    return load(narrow.astype(np.float32), sample_rate=8000)


def excerpt(speech: tuple[Region, ...], seconds: float, place: float) -> slice:
    """The samples that hold so many seconds of speech; `place` (0 to 1) says where."""
    spoken = np.concatenate(
        [np.arange(round(r.start * SAMPLE_RATE), round(r.end * SAMPLE_RATE)) for r in speech]
    )
    count = min(len(spoken), round(seconds * SAMPLE_RATE))
    first = round(place * (len(spoken) - count))
    return slice(spoken[first], spoken[first + count - 1] + 1)


def embed_readers(folder: Path, extractor: EmbeddingExtractor, cache: Path | None) -> Readers:
    """`folder` holds index.tsv, with the path, speaker, chapter and sex of each utterance."""
    with (folder / "index.tsv").open(encoding="utf-8") as file:
        index = list(csv.DictReader(file, delimiter="\t"))
    identity = extractor.origin.identity
    if cache and cache.exists() and np.load(cache)["identity"] == identity:
        units, seconds, bands = (np.load(cache)[key] for key in ("units", "seconds", "bands"))
    else:
        random = np.random.default_rng(0)
        made = [_embed(load(folder / row["path"]), extractor, random) for row in index]
        units, seconds, bands = (np.stack(parts, axis=2) for parts in zip(*made, strict=True))
        if cache:
            np.savez(cache, identity=identity, units=units, seconds=seconds, bands=bands)
    speakers, chapters = (
        np.unique([row[key] for row in index], return_inverse=True)[1]
        for key in ("speaker", "chapter")
    )
    female = np.array([row["sex"] == "F" for row in index])
    return Readers(speakers, chapters, female, units, seconds, bands)


def _embed(
    samples: Samples, extractor: EmbeddingExtractor, random: np.random.Generator
) -> tuple[Float64, Float64, NDArray[np.intp]]:
    """Whole utterances take the path of `verify`; excerpts are cut from the speech found."""
    found = extractor.segmenter.segment(samples, sample_rate=SAMPLE_RATE)
    cuts = [excerpt(found.speech, seconds, random.random()) for seconds in LENGTHS[:-1]]
    units, seconds, bands = [], [], []
    for band in BANDS:
        audio = in_band(samples, band)
        [whole] = extractor.embed(Clip(audio, sample_rate=SAMPLE_RATE))
        short = extractor.encoder.embed_many([audio[cut] for cut in cuts], sample_rate=SAMPLE_RATE)
        units.append(normalize(np.vstack([short.vectors, whole.vector])))
        seconds.append([*np.minimum(LENGTHS[:-1], found.speech_seconds), whole.seconds])
        bands.append([*(_band(audio[cut]) for cut in cuts), BANDS.index(whole.band)])
    return np.array(units), np.array(seconds), np.array(bands)


def _band(samples: Samples) -> int:
    bandwidth = Bandwidth()
    bandwidth.add(samples)
    return BANDS.index(bandwidth.band(SAMPLE_RATE))
