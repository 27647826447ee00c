"""Known voices: enrol them, and name the one in a clip."""

import itertools
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from voice_detect.audio import Audio, Band, Clip
from voice_detect.errors import AudioError, InputError, VoiceDetectWarning, VoicesError
from voice_detect.files import StrPath
from voice_detect.listener import Reading, all_heard, rereadable
from voice_detect.networks.encoder import Encoder
from voice_detect.scoring.vectors import as_rows, require_dimensions
from voice_detect.scoring.voiceprint import Voiceprint
from voice_detect.verification import CallOptions, Verification, Verifier, VerifierOptions
from voice_detect.voices.database import Transaction
from voice_detect.voices.enrolment import (
    as_clips,
    count_speakers,
    files_by_speaker,
    speaker_clip,
    warn_of_doubts,
)
from voice_detect.voices.index import Index
from voice_detect.voices.roster import Roster
from voice_detect.voices.voice import Voice, clean_name

if TYPE_CHECKING:
    from voice_detect.diarization.result import Diarization

Existing = Literal["refuse", "add", "replace"]
Vectors = Voiceprint | Sequence[Voiceprint] | ArrayLike


@dataclass(frozen=True)
class Identification:
    """True if someone was named. With no voice to compare, there is no score or threshold."""

    name: str | None
    score: float | None  # of the closest voice
    threshold: float | None
    seconds: float  # of speech
    band: Band
    probability: float | None = None  # with a calibration: that this pair is of one speaker

    def __bool__(self) -> bool:
        return self.name is not None


class Registry(Roster):
    """Voices of one model, in memory unless made by `open`. Threads may share it."""

    def __init__(
        self, model: Encoder | StrPath | None = None, **options: Unpack[VerifierOptions]
    ) -> None:
        super().__init__()
        self.verifier = Verifier(model, **options)
        self.origin = self.verifier.listener.origin
        self._index = Index(self.verifier.judge.scorer)

    @classmethod
    def open(
        cls,
        path: StrPath,
        *,
        model: Encoder | StrPath | None = None,
        create: bool = True,
        **options: Unpack[VerifierOptions],
    ) -> Self:
        """The voices in a file, which other processes may use at the same time."""
        database = Roster(path, create=create)._database
        registry = cls(model, **options)
        registry._database = database
        with registry._transaction():
            return registry

    def enroll(
        self,
        name: str,
        clips: Audio | Iterable[Audio],
        *,
        existing: Existing = "refuse",
        turns: "Diarization | StrPath | None" = None,
        speaker: str | None = None,
        **reading: Unpack[Reading],
    ) -> Voice:
        """Enrols a person from one clip or several. Nothing changes unless every clip succeeds.

        A name that is already known needs `existing="add"` or `existing="replace"`. With `turns`,
        the diarization of one recording, only its `speaker` is taken.
        """
        found = as_clips(clips, **reading)
        if turns is not None or speaker is not None:
            found = [speaker_clip(found, turns, speaker)]
        [(_, result)] = self.enroll_each({name: found}, existing=existing)
        if isinstance(result, Exception):
            raise result
        return result

    def enroll_folder(
        self, folder: StrPath, *, existing: Existing = "refuse", **reading: Unpack[Reading]
    ) -> list[Voice]:
        """Enrols a folder of `name/clip` files. A person who fails gets a warning."""
        people = {n: as_clips(files, **reading) for n, files in files_by_speaker(folder).items()}
        enrolled = []
        for name, result in self.enroll_each(people, existing=existing):
            if isinstance(result, Voice):
                enrolled.append(result)
            else:
                warnings.warn(
                    f"{result}; {name} was not enrolled", VoiceDetectWarning, stacklevel=2
                )
        return enrolled

    def enroll_each(
        self, people: Mapping[str, Sequence[Clip]], *, existing: Existing = "refuse"
    ) -> Iterator[tuple[str, Voice | AudioError | VoicesError]]:
        """Enrols one person after another as it is iterated, and gives each one's outcome."""
        earlier: dict[str, Voice | None] = {}
        for name in people:
            try:
                with self._transaction() as view:
                    earlier[name] = self._earlier(view, clean_name(name), existing)
            except VoicesError as error:
                yield name, error
        listener, judge = self.verifier.listener, self.verifier.judge
        people = {name: list(map(rereadable, people[name])) for name in earlier}
        heard = listener.hear_each(itertools.chain.from_iterable(people.values()))
        for name, voice in earlier.items():
            results = list(itertools.islice(heard, len(people[name])))
            try:
                prints = all_heard(results)
                for each in prints:
                    judge.require_speech(each.source, each.seconds)
                prints = list(map(partial(count_speakers, listener), people[name], prints))
                if prints:
                    warn_of_doubts(judge, name, prints, voice)
                yield name, self.enroll_vectors({name: prints}, existing=existing)[0]
            except (AudioError, VoicesError) as error:
                yield name, error

    def enroll_vectors(
        self, people: Mapping[str, Vectors], *, existing: Existing = "refuse"
    ) -> list[Voice]:
        """Enrols everyone or no one, each from one or several of this model's vectors."""
        prints = {clean_name(name): _as_prints(vectors) for name, vectors in people.items()}
        if len(prints) < len(people):
            raise VoicesError("two of the names differ only in spaces or in how accents are coded")
        voices = [Voice.of(name, clips) for name, clips in prints.items()]
        dimensions = self.verifier.listener.encoder.dimensions
        for voice in voices:
            require_dimensions(voice.vector, dimensions, self.origin.name)
        if not voices:
            return []
        with self._database.lock:
            with self._transaction(write=True) as view:
                for number, voice in enumerate(voices):
                    if earlier := self._earlier(view, voice.name, existing):
                        voices[number] = Voice.of(voice.name, prints[voice.name], earlier)
                    self.verifier.judge.require_speech(voice.name, voices[number].seconds)
                if not view.origin:
                    view.create(self.origin, dimensions)
                view.put(voices)
            self._written(view, prints)
        return voices

    def identify(
        self, audio: Audio, *, threshold: float | None = None, **reading: Unpack[Reading]
    ) -> Identification:
        """Names the closest voice if its score reaches the threshold; a tie goes by name order."""
        return self.identify_vector(self.verifier.voiceprint(audio, **reading), threshold=threshold)

    def identify_each(self, clips: Iterable[Audio]) -> Iterator[Identification | AudioError]:
        """Each clip's result or error, in order, using all threads."""
        for heard in self.verifier.listener.hear_each(as_clips(clips)):
            try:
                yield heard if isinstance(heard, AudioError) else self.identify_vector(heard)
            except AudioError as error:
                yield error

    def identify_vector(
        self,
        vector: Voiceprint | ArrayLike,
        *,
        threshold: float | None = None,
        exclude: Iterable[str] = (),
        shared_room: bool = False,
    ) -> Identification:
        """`shared_room` raises the default threshold for people who may be recorded together."""
        probe, judge = Voiceprint.of(vector), self.verifier.judge
        values, threshold = self.verifier.admit(probe), judge.checked(threshold)
        row = judge.scorer.prepare(values)
        with self._transaction() as view:
            self._index.update(view)
            close = [self._known(view, name) for name in self._index.candidates(row, exclude)]
            count = len(self._index)
        if not close:
            return Identification(None, None, None, probe.seconds, probe.band)
        scores = [judge.scorer.score(voice.vector, values) for voice in close]
        voice = close[scores.index(score := max(scores))]
        if threshold is None:
            known = voice.voiceprint
            threshold = judge.threshold(probe, known, voices=count, shared_room=shared_room)
        if threshold is None:
            raise InputError(judge.why_no_threshold(count))
        name = voice.name if score >= threshold else None
        facts = probe.seconds, probe.band, judge.probability(score)
        return Identification(name, score, threshold, *facts)

    def verify(self, name: str, audio: Audio, **options: Unpack[CallOptions]) -> Verification:
        """Whether the clip is of the person enrolled as `name`."""
        with self._transaction() as view:
            voice = self._known(view, name)
        return self.verifier.verify(voice.voiceprint, audio, **options)

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[Transaction]:
        with self._database.transaction(write=write) as view:
            if view.origin:
                view.origin.require(self.origin, self._database.label)
            yield view

    def _written(self, write: Transaction, names: Iterable[str]) -> None:
        self._index.note(write, names)

    def _earlier(self, view: Transaction, name: str, existing: Existing) -> Voice | None:
        """The voice that new clips of `name` are to be added to."""
        if existing not in ("refuse", "add", "replace"):
            raise InputError(f"existing must be refuse, add or replace, not {existing!r}")
        voice = view.get(name)
        if voice and existing == "refuse":
            raise VoicesError(
                f"{self._database.label}: {name} is already enrolled; "
                "choose --add or --replace (in Python, existing=)"
            )
        return voice if existing == "add" else None


def _as_prints(vectors: Vectors) -> list[Voiceprint]:
    if isinstance(vectors, Voiceprint):
        return [vectors]
    if isinstance(vectors, list | tuple) and all(isinstance(v, Voiceprint) for v in vectors):
        return list(vectors)
    if isinstance(vectors, np.ndarray) and vectors.ndim == 1:
        return [Voiceprint(vectors)]
    return [Voiceprint(row) for row in as_rows(vectors)]
