"""Cutting recordings into clips of one speaker."""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Unpack

from ..arguments import checked
from ..audio import Audio, Monitor, Progress, Reading
from ..audio.listing import as_clips
from ..diarization.diarizer import Diarizer
from ..errors import AudioError, InputError, warn
from ..files import StrPath
from ..formats.dataset import Dataset, Excerpt, is_clip_in
from ..formats.transcripts.reading import TranscriptFolder
from ..models.loader import keep
from ..results import Diarization, SpeakerCount
from ..scoring.decision import FEW_VOICES
from ..speakers.clips import ClipChooser, labelled
from ..speakers.extractor import rereadable
from ..speakers.naming import require_threshold
from ..speakers.registry import Registry
from .choosing import Choosing
from .cutting import NUMBERED, Cutter
from .jobs import Diarizing, Failure
from .journal import Journal
from .linking import named
from .names import mirrored
from .run import Run
from .stamps import combined, fingerprint


@checked
def split(
    inputs: Audio | Iterable[Audio],
    folder: StrPath,
    *,
    min_seconds: float = 1.0,
    max_seconds: float = 15.0,
    speaker: str | Sequence[str] = (),
    join: bool = False,
    voices: Registry | StrPath | None = None,
    link: bool = False,
    threshold: float | None = None,
    turns: StrPath | None = None,
    transcript: StrPath | None = None,
    use_names: bool = False,
    whisper: str | None = None,
    language: str | None = None,
    diarizer: Diarizer | None = None,
    per_channel: bool | None = None,
    speakers: int | None = None,
    min_speakers: int | None = None,
    max_speakers: int | None = None,
    overwrite: bool = False,
    resume: bool = False,
    client: object = None,
    progress: Progress | None = None,
    cancel: threading.Event | None = None,
    on_error: Callable[[Failure], object] = lambda error: warn(str(error)),
    **reading: Unpack[Reading],
) -> list[Excerpt]:
    """Writes clips of one speaker and their manifests into `folder`, and returns the rows.

    The keywords are the options of `voice-detect split`. `turns` and `transcript` are files or
    folders, and `client` is as for `Batch`. A bad recording goes to `on_error`; the rest go on.
    """
    wanted = {speaker} if isinstance(speaker, str) else set(speaker)
    count = SpeakerCount.from_hints(speakers, min_speakers, max_speakers)
    if turns is not None and (voices is not None or whisper or count != SpeakerCount()):
        raise InputError("`turns=` takes the place of counting, naming and transcribing")
    if threshold is not None and voices is None and not link:
        raise InputError("`threshold=` is for `voices=` and `link=`")
    diarizer = diarizer or keep(Diarizer())
    if isinstance(voices, str | os.PathLike):
        voices = Registry.open(voices, model=diarizer.encoder, create=False, threshold=threshold)
    people: dict[str, object]
    people = {} if voices is None else {voice.name: voice.vector for voice in voices.voices}
    if matching := turns is None and (link or voices is not None):
        require_threshold(
            diarizer.encoder, threshold, voices=FEW_VOICES + 1 if link else len(people)
        )
    if turns is None and not use_names:
        _require({name for name in wanted if not NUMBERED.fullmatch(name)}, people)
    job = Choosing(
        Diarizing(
            diarizer,
            {"per_channel": per_channel, "min_speakers": count.least, "max_speakers": count.most},
            matching,
            whisper,
            language,
            naming=voices is not None,
        ),
        ClipChooser(diarizer.segmenter, min_seconds, max_seconds),
        turns,
        transcript,
        use_names,
    )
    clips = [rereadable(c) for c in as_clips(inputs, reading) if not is_clip_in(folder, c.name)]
    names = [clip.name for clip in clips]
    if transcript is not None and Path(transcript).is_dir():
        TranscriptFolder(transcript).files_for(names)
    elif transcript is not None and len(clips) > 1:
        raise InputError("for several recordings, `transcript=` takes a folder")
    stems, dataset = mirrored(names, []), Dataset(folder, names, job.files(), overwrite=overwrite)
    journal, monitor = Journal(Path(folder, ".resume"), resume=resume), Monitor(progress, cancel)

    with (
        Run(job, clips, client=client, journal=journal, monitor=monitor, on_error=on_error) as run,
        closing(Cutter(dataset, wanted, join, resume, len(clips) > 1 and not link)) as cutter,
    ):
        recipe = combined([*run.keys, fingerprint(people, link, threshold, sorted(wanted), join)])
        if resume and recipe and dataset.holds(recipe):
            return dataset.earlier
        spans = {}

        def done() -> Iterator[tuple[int, Diarization]]:
            for at, chosen in run.results():
                spans[at] = chosen.clips
                yield at, chosen.result

        for at, result in named(
            done(),
            voices,
            link=link and matching,
            model=diarizer.encoder,
            threshold=threshold,
            least=count.least,
        ):
            people |= dict.fromkeys(result.speakers)
            try:
                cutter.add(
                    clips[at], stems[at], result, [*labelled(spans.pop(at), result)], run.keys[at]
                )
            except AudioError as error:
                run.fail(at, error)
        if len(run.errors) == len(clips):
            return []
        _require(wanted, people)
        failed = set() if join else {names[at] for at in run.errors}  # these keep their clips
        excerpts = cutter.finish() + [row for row in dataset.earlier if row.file in failed]
        dataset.finish(excerpts, join, None if run.errors else recipe)
    if not excerpts:
        who = " or ".join(sorted(wanted)) or "anyone"
        warn(f"there are no clips: found no {min_seconds:g} s of {who} alone")
    return excerpts


def _require(wanted: set[str], known: Collection[str]) -> None:
    if unknown := wanted.difference(known):
        listed = ", ".join(list(known)[:20]) or "SPEAKER_00 and so on, without `voices=`"
        raise InputError(f"no speaker is called {min(unknown)}; there are: {listed}")
