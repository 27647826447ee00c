"""Known voices: enrol them, and name the one in a clip."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ..arguments import checked
from ..audio import Audio, Band, Clip, Reading
from ..audio.listing import as_clips, files_by_speaker
from ..errors import AudioError, InputError, Note, VoicesError, warn
from ..files import StrPath
from ..models.encoder import Encoder
from ..models.loader import Holder
from ..results import Diarization
from ..scoring.decision import Decision, Verdicts, Voiceprint
from ..scoring.vectors import as_rows, require_dimensions
from .database import Transaction, Voice, clean_name
from .excerpts import speaker_clip
from .extractor import raise_first
from .index import Index
from .roster import Roster
from .verification import TrialOptions, Verification, Verifier, VerifierOptions, known

Existing = Literal["refuse", "add", "replace"]
Vectors = Voiceprint | Sequence[Voiceprint] | ArrayLike

TOP = 3


@dataclass(frozen=True)
class Candidate:
    name: str
    score: float
    threshold: float
    probability: float | None  # that the clip and this voice are of one speaker, as a pair


@dataclass(frozen=True)
class Identification:
    """True if someone was named. With no voice to compare, there is no score or threshold."""

    name: str | None
    score: float | None  # of the named voice, or else of the closest
    threshold: float | None
    seconds: float  # of speech
    band: Band
    probability: float | None = None  # that this pair is of one speaker
    notes: tuple[Note, ...] = ()
    decision: Decision = "different"  # "different": from every voice
    reason: str | None = None  # why there is no name, if the scores do not say
    closest: tuple[Candidate, ...] = ()  # the best score first

    def __bool__(self) -> bool:
        return self.name is not None


class Registry(Roster, Holder):
    """Voices of one model, in memory unless made by `open`. Threads may share it."""

    @checked
    def __init__(
        self, model: Encoder | StrPath | None = None, **options: Unpack[VerifierOptions]
    ) -> None:
        Roster.__init__(self)
        Holder.__init__(self, {})
        self.verifier = self._hold(Verifier(model, **options))
        self.origin = self.verifier.extractor.origin
        self._index: Index | None = None

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_index": None}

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
        force: bool = False,
        **reading: Unpack[Reading],
    ) -> Voice:
        """Enrols a person from one clip or several. Nothing changes unless every clip succeeds.

        A name that is already known needs `existing="add"` or `existing="replace"`. With `turns`,
        the diarization of one recording, only its `speaker` is taken. Without `force`, it refuses
        a clip of several people or of someone else, a voice that has another name already, and
        exclusive turns.
        """
        found = as_clips(clips, reading)
        if turns is not None or speaker is not None:
            if len(found) != 1 or turns is None or speaker is None:
                raise InputError("`turns=` and `speaker=` go together, with exactly one recording")
            found = [speaker_clip(found[0], turns, speaker, force=force)]
        [(_, result)] = self.enroll_each({name: found}, existing=existing, force=force)
        if isinstance(result, Exception):
            raise result
        return result

    @checked
    def enroll_folder(
        self,
        folder: StrPath,
        *,
        existing: Existing = "refuse",
        force: bool = False,
        **reading: Unpack[Reading],
    ) -> list[Voice]:
        """Enrols a folder of `name/clip` files. A person who fails gets a warning."""
        people = {n: as_clips(files, reading) for n, files in files_by_speaker(folder).items()}
        enrolled = []
        for name, result in self.enroll_each(people, existing=existing, force=force):
            if isinstance(result, Voice):
                enrolled.append(result)
            else:
                warn(f"{result}; {name} was not enrolled")
        return enrolled

    def enroll_each(
        self,
        people: Mapping[str, Sequence[Clip]],
        *,
        existing: Existing = "refuse",
        force: bool = False,
    ) -> Iterator[tuple[str, Voice | AudioError | VoicesError]]:
        """Enrols one person after another as it is iterated, and gives each one's outcome."""
        earlier: dict[str, Voice | None] = {}
        for name in people:
            try:
                with self._transaction() as view:
                    earlier[name] = self._earlier(view, clean_name(name), existing)
            except VoicesError as error:
                yield name, error
        clips = (clip for name in earlier for clip in people[name])
        found = self.verifier.extractor.embed_each(clips)
        for name, voice in earlier.items():
            results = list(itertools.islice(found, len(people[name])))
            try:
                prints = raise_first(results)
                notes = [note for each in prints for note in each.notes]
                _refuse_blends(prints, force)
                for doubt in self._doubts(clean_name(name), prints, voice):
                    if not force:
                        raise VoicesError(f"{doubt}; if that is as meant, enrol with `force=`")
                    notes.append(Note("mismatch", doubt).warn())
                [enrolled] = self.enroll_vectors({name: prints}, existing=existing, force=force)
                yield name, replace(enrolled, notes=tuple(notes))
            except (AudioError, VoicesError) as error:
                yield name, error

    def _doubts(self, name: str, prints: list[Voiceprint], earlier: Voice | None) -> Iterator[str]:
        """Of each clip that is unlike the `earlier` voice, or most other clips; and of the name."""
        new = Voice.of(name, prints).voiceprint
        everyone = [*prints, earlier.voiceprint] if earlier else prints
        rows = np.vstack(list(map(self.verifier.prepare, everyone)))
        for number, clip in enumerate(prints):
            verdicts = self.verifier.policy.judge(rows, rows[number : number + 1])
            unlike = np.delete(verdicts.doubtful() & np.isfinite(verdicts.thresholds), number)
            if unlike[-1] if earlier else 2 * unlike.sum() > len(unlike):
                source = f"clip {number + 1}" if clip.source.startswith("<") else clip.source
                yield f"{source}: disagrees with the other clips of {name}"
        voices, verdicts = self._search(new, None, [name], 1)
        for other in itertools.compress(voices, verdicts.accepted):
            yield f"{name}: this voice is already enrolled as {other.name}"

    @checked
    def enroll_vectors(
        self, people: Mapping[str, Vectors], *, existing: Existing = "refuse", force: bool = False
    ) -> list[Voice]:
        """Enrols everyone or no one, each from one or several of this model's vectors.

        Of the checks of `enroll`, it makes only that for several speakers.
        """
        prints = {clean_name(name): _as_prints(vectors) for name, vectors in people.items()}
        if len(prints) < len(people):
            raise VoicesError("two of the names differ only in spaces or in how accents are coded")
        _refuse_blends(itertools.chain(*prints.values()), force)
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
                mirrored = (
                    self._index if self._index and self._index.revision == view.revision else None
                )
                view.put(voices)
            if mirrored:  # so that it need not read every voice again
                mirrored.put(list(prints), [v.vector for v in voices], [v.seconds for v in voices])
                mirrored.revision = view.revision
        return voices

    @checked
    def identify(
        self,
        audio: Audio,
        *,
        threshold: float | None = None,
        top: int = TOP,
        **reading: Unpack[Reading],
    ) -> Identification:
        """Names the closest voice that reaches its threshold, and lists the `top` closest.

        A tie goes by name order.
        """
        probe = self.verifier.voiceprint(audio, **reading)
        return self.identify_vector(probe, threshold=threshold, top=top)

    @checked
    def identify_each(
        self, clips: Iterable[Audio], *, top: int = TOP, **reading: Unpack[Reading]
    ) -> Iterator[Identification | AudioError]:
        """Each clip's result or error, in order, using all threads."""
        for found in self.verifier.extractor.embed_each(as_clips(clips, reading)):
            try:
                yield self.identify_vector(raise_first([found])[0], top=top)
            except AudioError as error:
                yield error

    @checked
    def identify_vector(
        self,
        vector: Voiceprint | ArrayLike,
        *,
        threshold: float | None = None,
        exclude: Iterable[str] = (),
        top: int = TOP,
    ) -> Identification:
        """`identify` for a ready vector: the one rule by which anybody is named."""
        if top < 0:
            raise InputError(f"`top=` must be 0 or more, not {top}")
        probe, threshold = Voiceprint.of(vector), self.verifier.policy.checked(threshold)
        voices, verdicts = self._search(probe, threshold, exclude, max(top, 1))
        reason = probe.objection
        if not voices:
            return Identification(None, None, None, probe.seconds, probe.band, notes=probe.notes)
        if np.isnan(verdicts.thresholds[0]):
            raise InputError(self.verifier.policy.why_no_threshold(len(self)))
        figures = verdicts.scores, verdicts.thresholds, verdicts.probabilities
        found = [
            Candidate(voice.name, float(score), float(limit), None if reason else known(chance))
            for voice, score, limit, chance in zip(voices, *figures, strict=True)
        ]
        closest = sorted(found, key=lambda each: -each.score)
        named = next((c for c in closest if c.score >= c.threshold and not reason), None)
        best, unsure = named or closest[0], reason or not verdicts.different.all()
        return Identification(
            named.name if named else None,
            best.score,
            best.threshold,
            probe.seconds,
            probe.band,
            best.probability,
            probe.notes,
            "same" if named else "inconclusive" if unsure else "different",
            reason,
            tuple(closest[:top]),
        )

    def name_speakers(self, result: Diarization, *, min_speakers: int = 1) -> Diarization:
        """Internal: how a live stream, which lies in an earlier layer, asks for names."""
        from .naming import name_speakers

        return name_speakers(result, self, min_speakers=min_speakers)

    def _search(
        self, probe: Voiceprint, threshold: float | None, exclude: Iterable[str], top: int
    ) -> tuple[list[Voice], Verdicts]:
        """The voices that matter to a search, in name order, judged in double precision."""
        row, policy = self.verifier.prepare(probe), self.verifier.policy
        with self._transaction() as view:
            if not self._index or self._index.revision != view.revision:
                self._index = Index(policy, view)
            voices = list(map(view.known, self._index.candidates(row, exclude, top)))
            count = len(self._index)
        rows = np.vstack([row[:0], *(policy.prepare(v.vector, v.seconds) for v in voices)])
        return voices, policy.judge(rows, row, threshold=threshold, voices=count)

    @checked
    def verify(self, name: str, audio: Audio, **options: Unpack[TrialOptions]) -> Verification:
        """Whether the clip is of the person enrolled as `name`."""
        with self._transaction() as view:
            voice = view.known(name)
        return self.verifier.verify(voice.voiceprint, audio, **options)

    @contextmanager
    def _transaction(self, *, write: bool = False) -> Iterator[Transaction]:
        with self._database.transaction(write=write) as view:
            if view.origin:
                view.origin.require(self.origin, self._database.label)
            yield view

    def _earlier(self, view: Transaction, name: str, existing: Existing) -> Voice | None:
        """The voice that new clips of `name` are to be added to."""
        voice = view.get(name)
        if voice and existing == "refuse":
            raise VoicesError(
                f"{self._database.label}: {name} is already enrolled; "
                "choose to add or replace with `existing=`"
            )
        return voice if existing == "add" else None


def _refuse_blends(prints: Iterable[Voiceprint], force: bool) -> None:
    for each in prints:
        if each.objection and not force:
            cure = "take one of them with `turns=` and `speaker=`, or enrol with `force=`"
            raise VoicesError(f"{each.objection}; {cure}")


def _as_prints(vectors: Vectors) -> list[Voiceprint]:
    if isinstance(vectors, Voiceprint):
        return [vectors]
    if isinstance(vectors, list | tuple) and all(isinstance(v, Voiceprint) for v in vectors):
        return list(vectors)
    if isinstance(vectors, np.ndarray) and vectors.ndim == 1:
        return [Voiceprint(vectors)]
    return [Voiceprint(row) for row in as_rows(vectors)]
