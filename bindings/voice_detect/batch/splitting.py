"""Cutting recordings into clips of one speaker."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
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
from ..models.loader import keep
from ..results import SpeakerCount
from ..speakers.clips import ClipChooser, labelled
from ..speakers.extractor import rereadable
from ..speakers.registry import Registry
from .choosing import Choosing
from .cutting import NUMBERED, Cutter
from .diarizing import Diarizing
from .jobs import Failure
from .linking import Done, named, open_voices
from .names import mirrored
from .run import Run, warn_of
from .stamps import fingerprint
from .transcripts import Words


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
    on_error: Callable[[Failure], object] = warn_of,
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
    clips = [rereadable(c) for c in as_clips(inputs, reading) if not is_clip_in(folder, c.name)]
    names, words = [clip.name for clip in clips], Words(transcript, use_names, whisper, language)
    read = words.open(names)

    diarizer, matches = diarizer or keep(Diarizer()), link and turns is None
    known = open_voices(voices, diarizer, threshold, matches)
    people: dict[str, object] = {each.name: each.vector for each in known.voices} if known else {}
    if turns is None and not use_names:
        _require({name for name in wanted if not NUMBERED.fullmatch(name)}, people)
    kept = matches or bool(known), bool(known)
    job = Choosing(
        Diarizing(diarizer, count, per_channel, None, words, *kept),
        ClipChooser(min_seconds, max_seconds),
        None if turns is None else Path(turns).absolute(),
    )
    read += (file for clip in clips for file in job.reads(clip) if file)
    stems, dataset = mirrored(names, []), Dataset(folder, names, read, overwrite=overwrite)
    settings = fingerprint(people, link, threshold, sorted(wanted), join)
    monitor, journal = Monitor(progress, cancel), Path(folder, ".resume")
    with (
        Run(job, clips, client, monitor, on_error, journal, resume) as run,
        closing(Cutter(dataset, wanted, join, resume, len(clips) > 1 and not link)) as cutter,
    ):
        # A journal shows that some run was stopped, and may have replaced clips.
        if resume and not journal.exists() and dataset.holds(run.recipe(settings)):
            return dataset.earlier
        spans = {}

        def done() -> Done:
            for at, chosen in run.results():
                spans[at] = chosen.clips
                yield at, chosen.result

        for at, result in named(done(), known, diarizer, threshold, matches, count.least):
            people |= dict.fromkeys(result.speakers)
            own = list(labelled(spans.pop(at), result))
            try:
                cutter.add(clips[at], stems[at], result, own, run.keys[at])
            except AudioError as error:
                run.fail(at, error)
        if len(run.errors) == len(clips):
            return []
        failed = set() if join else {names[at] for at in run.errors}  # these keep their clips
        excerpts = cutter.finish() + [row for row in dataset.earlier if row.file in failed]
        if wanted <= people.keys():
            dataset.finish(excerpts, join, run.recipe(settings))
    _require(wanted, people)  # only now, so that no journal stays behind
    if not excerpts:
        who = " or ".join(sorted(wanted)) or "anyone"
        warn(f"there are no clips: found no {min_seconds:g} s of {who} alone")
    return excerpts


def _require(wanted: set[str], known: Collection[str]) -> None:
    if unknown := wanted.difference(known):
        listed = ", ".join(list(known)[:20]) or "SPEAKER_00 and so on, without `voices=`"
        raise InputError(f"no speaker is called {min(unknown)}; there are: {listed}")
