"""Estimates of emotion, age and gender, from the speech in a clip."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Unpack

from ..arguments import checked
from ..arrays import Samples
from ..audio import SAMPLE_RATE, Audio, Clip, Progress, Reading, chunks
from ..errors import InputError, ModelError, Note, warn
from ..files import StrPath
from ..models.batching import Outcome, check_length
from ..models.encoder import Encoder
from ..models.loader import Holder, Model, Options, Runtime, keep, split
from ..models.segmentation import Segmenter
from ..models.vad import Speech
from ..native import Network
from ..store import is_stored
from ..store.catalog import CATALOG
from .extractor import EmbeddingExtractor, SampledSpeech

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
    notes: tuple[Note, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        result: dict[str, Any] = {"file": self.file}
        if self.age is not None:
            result["age"] = self.age
        for name, estimate in (("emotion", self.emotion), ("gender", self.gender)):
            if estimate:
                result[name] = estimate.label
                result[f"{name}_probabilities"] = estimate.probabilities
        notes = list(map(asdict, self.notes))
        return result | {"speech_seconds": round(self.speech_seconds, 3), "notes": notes}


class Classifier(Model):
    """A network for emotion, or for age and gender, to give to an `Analyzer`."""

    default = "emotion"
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


class Analyzer(Holder):
    """Estimates the traits that are switched on; with none, all that `model` gives, or emotion.

    `model` is a name, a path or a `Classifier`, or one of each kind. The age and gender weights are
    for non-commercial use, so they are downloaded only if `model` names them.
    """

    @checked
    def __init__(
        self,
        model: Classifier | StrPath | Sequence[Classifier | StrPath] = (),
        *,
        emotion: bool = False,
        age: bool = False,
        gender: bool = False,
        segmentation: Segmenter | StrPath | None = None,
        **runtime: Unpack[Runtime],
    ) -> None:
        super().__init__(runtime)
        names = model if isinstance(model, Sequence) and not isinstance(model, str) else [model]
        heads = [self._load(Classifier, name) for name in names]
        given = [trait for head in heads for trait in head.traits]
        if len(set(given)) < len(given):
            raise InputError("give at most one model for emotion, and one for age and gender")
        switches = {"emotion": emotion, "age": age, "gender": gender}
        self.traits = {name for name, on in switches.items() if on} or set(given) or {"emotion"}
        if self.traits - {"emotion", *given}:
            heads.append(self._load(Classifier, _age_gender_if_stored()))
        if "emotion" in self.traits - set(given):
            heads.append(self._load(Classifier, "emotion"))
        self._heads = [head for head in heads if head.traits & self.traits]
        self._segmenter = self._load(Segmenter, segmentation)
        for head in self._heads:
            if head.entry and head.entry.non_commercial:
                warn(f"{head.name}: licensed under {head.entry.license}, not for commercial use")

    @checked
    def analyze(
        self,
        audio: Audio,
        *,
        progress: Progress | None = None,
        cancel: threading.Event | None = None,
        **reading: Unpack[Reading],
    ) -> Analysis:
        """The mean over windows of speech."""
        speech = SampledSpeech(Clip(audio, **reading), self._segmenter, progress=progress)
        outcomes = [(head, Outcome[Speech](speech)) for head in self._heads]
        for windows in self._batches(speech):
            for head, outcome in outcomes:
                check_length(head.network, speech.name, len(windows[0]))
                outcome.results += head.network.run(windows, cancel=cancel)
                outcome.lengths += map(len, windows)
        if speech.several_speakers and self._confirms_blend(speech):
            message = f"{speech.name}: seems to hold several speakers, whom the estimates mix"
            speech.notes.append(Note("several_speakers", message).warn())
        found: dict[str, Any] = dict.fromkeys(("emotion", "age", "gender"))
        for head, outcome in outcomes:
            for trait in head.traits & self.traits:
                found[trait] = (
                    outcome.mean("age").item() if trait == "age" else head.estimate(outcome)
                )
        return Analysis(
            speech.name, speech_seconds=speech.seconds, notes=tuple(speech.notes), **found
        )

    def _confirms_blend(self, speech: SampledSpeech) -> bool:
        """The segmentation network's hint is often wrong, but a note is not worth a download."""
        if not is_stored(Encoder.default):
            return True
        with EmbeddingExtractor(None, self._segmenter, self._runtime) as extractor:
            return extractor.is_blend(speech)

    def _batches(self, speech: Speech) -> Iterator[list[Samples]]:
        size = WINDOW_SECONDS * SAMPLE_RATE
        windows = chunks(speech.blocks(), size, whole=WHOLE_SECONDS * SAMPLE_RATE)
        count = self._heads[0].network.batch(size)
        while batch := list(itertools.islice(windows, count)):
            yield batch


def _age_gender_if_stored() -> str:
    name = "age-gender"
    if not is_stored(name):
        raise ModelError(
            f"{name}: its licence, {CATALOG[name].license}, forbids commercial use, so it is "
            f"downloaded only by name: give {name} as `model=`"
        )
    return name


@checked
def analyze(
    audio: Audio,
    *,
    emotion: bool = False,
    age: bool = False,
    gender: bool = False,
    model: Classifier | StrPath | Sequence[Classifier | StrPath] = (),
    segmentation: Segmenter | StrPath | None = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
    **options: Unpack[Options],
) -> Analysis:
    """`Analyzer.analyze`, with models that are loaded once in each process."""
    reading, runtime = split(options)
    analyzer = keep(
        Analyzer(
            model, segmentation=segmentation, emotion=emotion, age=age, gender=gender, **runtime
        )
    )
    return analyzer.analyze(audio, progress=progress, cancel=cancel, **reading)
