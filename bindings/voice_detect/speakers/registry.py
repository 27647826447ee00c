"""Known voices: enrol them, and name the one in a clip."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import checked
from ..audio import Audio, Band, Clip, Reading
from ..audio.listing import as_clips, files_by_speaker
from ..errors import AudioError, InputError, Note, VoicesError, warn
from ..files import StrPath
from ..models.encoder import Encoder
from ..models.spoof import SpoofDetector
from ..results import Diarization
from ..scoring.decision import Voiceprint
from ..scoring.vectors import as_rows, require_dimensions
from .database import Transaction, Voice, clean_name
from .enrolment import doubts, speaker_clip, with_speaker_count
from .extractor import raise_first, rereadable
from .index import Index
from .roster import Roster
from .verification import Verification, Verifier, VerifierOptions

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
    notes: tuple[Note, ...] = ()

    def __bool__(self) -> bool:
        return self.name is not None


class Registry(Roster):
    """Voices of one model, in memory unless made by `open`. Threads may share it."""

    @checked
    def __init__(
        self, model: Encoder | StrPath | None = None, **options: Unpack[VerifierOptions]
    ) -> None:
        super().__init__()
        self.verifier = Verifier(model, **options)
        self.origin = self.verifier.extractor.origin
        self._index = Index(self.verifier.policy.scorer)

    @classmethod
    @checked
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

    @checked
    def enroll(
        self,
        name: str,
        clips: Audio | Iterable[Audio],
        *,
        existing: Existing = "refuse",
        turns: Diarization | StrPath | None = None,
        speaker: str | None = None,
        **reading: Unpack[Reading],
    ) -> Voice:
        """Enrols a person from one clip or several. Nothing changes unless every clip succeeds.

        A name that is already known needs `existing="add"` or `existing="replace"`. With `turns`,
        the diarization of one recording, only its `speaker` is taken.
        """
        found = as_clips(clips, reading)
        if turns is not None or speaker is not None:
            found = [speaker_clip(found, turns, speaker)]
        [(_, result)] = self.enroll_each({name: found}, existing=existing)
        if isinstance(result, Exception):
            raise result
        return result

    @checked
    def enroll_folder(
        self, folder: StrPath, *, existing: Existing = "refuse", **reading: Unpack[Reading]
    ) -> list[Voice]:
        """Enrols a folder of `name/clip` files. A person who fails gets a warning."""
        people = {n: as_clips(files, reading) for n, files in files_by_speaker(folder).items()}
        enrolled = []
        for name, result in self.enroll_each(people, existing=existing):
            if isinstance(result, Voice):
                enrolled.append(result)
            else:
                warn(f"{result}; {name} was not enrolled")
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
        extractor, policy = self.verifier.extractor, self.verifier.policy
        people = {name: list(map(rereadable, people[name])) for name in earlier}
        found = extractor.embed_each(itertools.chain.from_iterable(people.values()))
        for name, voice in earlier.items():
            results = list(itertools.islice(found, len(people[name])))
            try:
                prints = raise_first(results)
                for each in prints:
                    policy.require_speech(each.source, each.seconds)
                prints = list(map(partial(with_speaker_count, extractor), people[name], prints))
                notes = [note for each in prints for note in each.notes]
                notes += (
                    [note.warn() for note in doubts(policy, name, prints, voice)] if prints else []
                )
                [enrolled] = self.enroll_vectors({name: prints}, existing=existing)
                yield name, replace(enrolled, notes=tuple(notes))
            except (AudioError, VoicesError) as error:
                yield name, error

    @checked
    def enroll_vectors(
        self, people: Mapping[str, Vectors], *, existing: Existing = "refuse"
    ) -> list[Voice]:
        """Enrols everyone or no one, each from one or several of this model's vectors."""
        prints = {clean_name(name): _as_prints(vectors) for name, vectors in people.items()}
        if len(prints) < len(people):
            raise VoicesError("two of the names differ only in spaces or in how accents are coded")
        voices = [Voice.of(name, clips) for name, clips in prints.items()]
        dimensions = self.verifier.extractor.encoder.dimensions
        for voice in voices:
            require_dimensions(voice.vector, dimensions, self.origin.name)
        if not voices:
            return []
        with self._database.lock:
            with self._transaction(write=True) as view:
                for number, voice in enumerate(voices):
                    if earlier := self._earlier(view, voice.name, existing):
                        voices[number] = Voice.of(voice.name, prints[voice.name], earlier)
                    self.verifier.policy.require_speech(voice.name, voices[number].seconds)
                if not view.origin:
                    view.create(self.origin, dimensions)
                view.put(voices)
            self._written(view, prints)
        return voices

    @checked
    def identify(
        self, audio: Audio, *, threshold: float | None = None, **reading: Unpack[Reading]
    ) -> Identification:
        """Names the closest voice if its score reaches the threshold; a tie goes by name order."""
        return self.identify_vector(self.verifier.voiceprint(audio, **reading), threshold=threshold)

    @checked
    def identify_each(
        self, clips: Iterable[Audio], **reading: Unpack[Reading]
    ) -> Iterator[Identification | AudioError]:
        """Each clip's result or error, in order, using all threads."""
        for found in self.verifier.extractor.embed_each(as_clips(clips, reading)):
            try:
                yield found if isinstance(found, AudioError) else self.identify_vector(found)
            except AudioError as error:
                yield error

    @checked
    def identify_vector(
        self,
        vector: Voiceprint | ArrayLike,
        *,
        threshold: float | None = None,
        exclude: Iterable[str] = (),
        shared_room: bool = False,
    ) -> Identification:
        """`shared_room` raises the default threshold for people who may be recorded together."""
        probe, policy = Voiceprint.of(vector), self.verifier.policy
        (values, notes), threshold = self.verifier.validate(probe), policy.checked(threshold)
        row = policy.scorer.prepare(values)
        with self._transaction() as view:
            self._index.update(view)
            close = [self._known(view, name) for name in self._index.candidates(row, exclude)]
            count = len(self._index)
        if not close:
            return Identification(None, None, None, probe.seconds, probe.band, notes=notes)
        scores = [policy.scorer.score(voice.vector, values) for voice in close]
        voice = close[scores.index(score := max(scores))]
        if threshold is None:
            known = voice.voiceprint
            threshold = policy.threshold(probe, known, voices=count, shared_room=shared_room)
        if threshold is None:
            raise InputError(policy.why_no_threshold(count))
        name = voice.name if score >= threshold else None
        facts = probe.seconds, probe.band, policy.probability(score), notes
        return Identification(name, score, threshold, *facts)

    @checked
    def verify(
        self,
        name: str,
        audio: Audio,
        *,
        threshold: float | None = None,
        spoof_check: bool = False,
        spoof_threshold: float | None = None,
        spoof_model: SpoofDetector | StrPath | None = None,
        **reading: Unpack[Reading],
    ) -> Verification:
        """Whether the clip is of the person enrolled as `name`."""
        with self._transaction() as view:
            voice = self._known(view, name)
        return self.verifier.verify(
            voice.voiceprint,
            audio,
            threshold=threshold,
            spoof_check=spoof_check,
            spoof_threshold=spoof_threshold,
            spoof_model=spoof_model,
            **reading,
        )

    def close(self) -> None:
        """Drops its references to the networks."""
        self.verifier.close()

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
        voice = view.get(name)
        if voice and existing == "refuse":
            raise VoicesError(
                f"{self._database.label}: {name} is already enrolled; "
                "choose to add or replace with `existing=`"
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
