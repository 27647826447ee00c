"""Estimates of emotion, age and gender, from the speech in a clip."""

import itertools
import os
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from .audio import SAMPLE_RATE, Audio, Samples, pieces
from .errors import InputError, ModelError, VoiceDetectWarning
from .files import StrPath
from .native import Network, Precision
from .networks.batching import Outcome, check_length
from .networks.model import Model, load_once
from .networks.segmenter import Segmenter
from .speech import Speech
from .store import is_stored
from .store.catalog import CATALOG

M = TypeVar("M", bound=Model)

WHOLE_SECONDS = 20  # speech up to this long goes through a network in one piece
WINDOW_SECONDS = 10
_FULL_NAMES = {"neu": "neutral", "hap": "happy", "ang": "angry"}


@dataclass(frozen=True)
class Estimate:
    label: str  # the most probable class
    probabilities: dict[str, float]


@dataclass(frozen=True)
class Analysis:
    """What was not asked for is None."""

    file: str
    emotion: Estimate | None
    age: float | None  # years
    gender: Estimate | None
    speech_seconds: float

    def to_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = {"file": self.file}
        if self.age is not None:
            result["age"] = self.age
        for name, estimate in (("emotion", self.emotion), ("gender", self.gender)):
            if estimate:
                result[name] = estimate.label
                result[f"{name}_probabilities"] = estimate.probabilities
        return result | {"speech_seconds": round(self.speech_seconds, 3)}


class _Head(Model):
    role = "one for emotion, or for age and gender"

    @classmethod
    def takes(cls, task: str) -> bool:
        return task in ("emotion", "age-gender")

    @staticmethod
    def fits(network: Network) -> bool:
        return network.architecture in ("wav2vec2_emotion", "wav2vec2_age_gender")

    @property
    def traits(self) -> set[str]:
        return {"age", "gender"} if "age" in self.network.results else {"emotion"}

    def estimate(self, outcome: Outcome[Speech]) -> Estimate:
        values = outcome.mean("probabilities").tolist()
        labels = (self.network.text("voice_detect.labels") or "").split(",")
        if len(set(labels)) != len(values):
            raise ModelError(f"{self.name}: does not name each of its {len(values)} classes")
        named = {_FULL_NAMES.get(label, label): p for label, p in zip(labels, values, strict=True)}
        return Estimate(max(named, key=named.__getitem__), named)


class Analyzer:
    """Estimates the traits that are switched on; with none, all that `model` gives, or emotion.

    `model` is a catalog name or GGUF path, or one of each kind. The age and gender weights are
    for non-commercial use, so they are downloaded only if `model` names them.
    """

    def __init__(
        self,
        model: StrPath | Sequence[StrPath] = (),
        *,
        emotion: bool = False,
        age: bool = False,
        gender: bool = False,
        segmentation: StrPath | None = None,
        threads: int | None = None,
        precision: Precision = "exact",
        device: str = "cpu",
        token: str | None = None,
    ) -> None:
        def load(kind: type[M], name: StrPath | None) -> M:
            return self._load(
                kind, name, threads=threads, precision=precision, device=device, token=token
            )

        names = [model] if isinstance(model, str | os.PathLike) else model
        heads = [load(_Head, name) for name in names]
        given = [trait for head in heads for trait in head.traits]
        if len(set(given)) < len(given):
            raise InputError("give at most one model for emotion, and one for age and gender")
        switches = {"emotion": emotion, "age": age, "gender": gender}
        self.traits = {name for name, on in switches.items() if on} or set(given) or {"emotion"}
        if self.traits - {"emotion", *given}:
            heads.append(load(_Head, _age_gender_if_stored()))
        if "emotion" in self.traits - set(given):
            heads.append(load(_Head, "emotion"))
        self._heads = [head for head in heads if head.traits & self.traits]
        self._segmenter = load(Segmenter, segmentation)
        for head in self._heads:
            if head.entry and head.entry.non_commercial:
                message = (
                    f"{head.name}: licensed under {head.entry.license}, not for commercial use"
                )
                warnings.warn(message, VoiceDetectWarning, stacklevel=2)

    def analyze(
        self,
        audio: Audio,
        *,
        sample_rate: int | None = None,
        channel: int | None = None,
        encoding: str | None = None,
        progress: Callable[[float, None], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> Analysis:
        """The mean over windows of speech. `progress` is told the seconds analysed so far."""
        speech = Speech(
            audio, self._segmenter, sample_rate=sample_rate, channel=channel, encoding=encoding
        )
        outcomes = [(head, Outcome(speech)) for head in self._heads]
        done = 0.0
        for windows in self._batches(speech):
            for head, outcome in outcomes:
                check_length(head.network, speech.name, len(windows[0]))
                outcome.results += head.network.run(windows, cancel=cancel)
                outcome.lengths += map(len, windows)
            done += sum(map(len, windows)) / SAMPLE_RATE
            if progress:
                progress(done, None)
        if speech.several_speakers:
            message = f"{speech.name}: seems to hold several speakers, whom the estimates mix"
            warnings.warn(message, VoiceDetectWarning, stacklevel=2)
        found: dict[str, Any] = dict.fromkeys(("emotion", "age", "gender"))
        for head, outcome in outcomes:
            for trait in head.traits & self.traits:
                found[trait] = (
                    outcome.mean("age").item() if trait == "age" else head.estimate(outcome)
                )
        return Analysis(speech.name, speech_seconds=speech.seconds, **found)

    def _batches(self, speech: Speech) -> Iterator[list[Samples]]:
        size = WINDOW_SECONDS * SAMPLE_RATE
        windows = pieces(speech.blocks(), size, whole=WHOLE_SECONDS * SAMPLE_RATE)
        count = self._heads[0].network.batch(size)
        while batch := list(itertools.islice(windows, count)):
            yield batch

    @staticmethod
    def _load(kind: type[M], name: StrPath | None, **options: Any) -> M:
        return kind(name, **options)

    def close(self) -> None:
        for model in (*self._heads, self._segmenter):
            model.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class _SharedAnalyzer(Analyzer):
    """Shares its models with the process, whichever traits are asked for."""

    @staticmethod
    def _load(kind: type[M], name: StrPath | None, **options: Any) -> M:
        return load_once(kind, name, **options)


def _age_gender_if_stored() -> str:
    name = "age-gender"
    if not is_stored(name):
        raise ModelError(
            f"{name}: its licence, {CATALOG[name].license}, forbids commercial use, so it is "
            f"downloaded only by name: add `-m {name}` (in Python, model={name!r})"
        )
    return name


def analyze(
    audio: Audio,
    *,
    emotion: bool = False,
    age: bool = False,
    gender: bool = False,
    model: StrPath | Sequence[StrPath] = (),
    segmentation: StrPath | None = None,
    sample_rate: int | None = None,
    channel: int | None = None,
    encoding: str | None = None,
    threads: int | None = None,
    precision: Precision = "exact",
    device: str = "cpu",
) -> Analysis:
    """`Analyzer.analyze`, with models that are loaded once in each process."""
    analyzer = _SharedAnalyzer(
        model,
        emotion=emotion,
        age=age,
        gender=gender,
        segmentation=segmentation,
        threads=threads,
        precision=precision,
        device=device,
    )
    return analyzer.analyze(audio, sample_rate=sample_rate, channel=channel, encoding=encoding)
