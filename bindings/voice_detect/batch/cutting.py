"""Taking the chosen clips out of each recording, at its own sample rate."""

import itertools
import re
import tempfile
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..audio import Clip
from ..audio.windows import SampleBuffer
from ..formats.dataset import Dataset, Excerpt
from ..results import Diarization, Turn
from ..words import Cue, Word, join_texts

NUMBERED = re.compile(r"SPEAKER_\d+")


class Cutter:
    """Takes the `wanted` speakers, or all. If `apart`, a number holds in one recording only."""

    def __init__(
        self, dataset: Dataset, wanted: set[str], join: bool, resume: bool, apart: bool
    ) -> None:
        self._dataset, self._wanted, self._resume, self._apart = dataset, wanted, resume, apart
        self._excerpts: list[Excerpt] = []
        # Clips that wait to be joined, and for each file their row, rate, place and size there.
        self._spool = tempfile.TemporaryFile(dir=dataset.folder) if join else None  # noqa: SIM115
        self._waiting: dict[str, list[tuple[int, int, int, int]]] = {}

    def add(
        self, clip: Clip, stem: str, result: Diarization, turns: Sequence[Turn], key: str | None
    ) -> None:
        """Cuts out `turns`. `key` is a hash of what made them."""
        dataset = self._dataset
        turns = tuple(t for t in turns if t.speaker in self._wanted or not self._wanted)
        rows = {}
        for turn, text in zip(turns, _texts(result, turns), strict=True):
            is_local = self._apart and NUMBERED.fullmatch(turn.speaker)
            speaker = f"{stem}-{turn.speaker}" if is_local else turn.speaker
            path = who = dataset.name("speaker", speaker)
            if not self._spool:
                where = "" if is_local else f"{dataset.name('recording', stem)}_"
                path = f"{who}/{who}_{where}{round(turn.start * 1000):08}"
            times = turn.start, turn.end, turn.confidence
            rows[turn] = Excerpt(f"{path}.wav", clip.name, speaker, *times, text)

        known = key if self._resume else None
        left = [t for t in turns if not dataset.guard.holds(dataset.folder / rows[t].path, known)]
        spooled = {}
        for channel in {result.speakers[turn.speaker].channel for turn in left}:
            own = [turn for turn in left if result.speakers[turn.speaker].channel == channel]
            for turn, rate, data in _samples(Clip(clip, channel=channel), own):
                if self._spool:
                    spooled[turn] = rate, self._spool.tell(), self._spool.write(data)
                else:
                    dataset.write_audio(rows[turn].path, rate, [data], key)
        for row, turn in enumerate(turns if self._spool else (), len(self._excerpts)):
            self._waiting.setdefault(rows[turn].path, []).append((row, *spooled[turn]))
        self._excerpts += rows.values()

    def finish(self) -> list[Excerpt]:
        """Writes the joined files, each at the highest rate among its parts."""
        for path, parts in self._waiting.items():
            rate = max(part[1] for part in parts)
            self._dataset.write_audio(path, rate, self._joined(parts, rate), None)
        return self._excerpts

    def close(self) -> None:
        if self._spool:
            self._spool.close()

    def _joined(self, parts: Sequence[tuple[int, int, int, int]], rate: int) -> Iterator[bytes]:
        assert self._spool
        done = 0
        for row, own_rate, place, size in parts:
            self._spool.seek(place)
            samples = np.frombuffer(self._spool.read(size), np.int16)
            if own_rate != rate:
                import soxr

                samples = _pcm(soxr.resample(samples / 32768, own_rate, rate))
            self._excerpts[row] = replace(self._excerpts[row], offset=round(done / rate, 3))
            done += len(samples)
            yield samples.tobytes()


def _texts(result: Diarization, turns: Sequence[Turn]) -> list[str]:
    """The words whose middle lies in each turn. A cue without words counts as one."""
    texts = [list[str]() for _ in turns]

    def place(said: Word | Cue) -> int:
        times = [(said.start + said.end) / 2]
        if isinstance(said, Word) and _holding(result.exclusive, times[0]) < 0:
            times += said.start, said.end  # Whisper stretches a word over the pause beside it
        return max(_holding(turns, time) for time in times)

    for cue in result.transcript.cues if result.transcript else ():
        pieces = (
            zip(map(place, cue.words), cue.pieces(), strict=True)
            if cue.words
            else [(place(cue), cue.text)]
        )
        for at, run in itertools.groupby(pieces, lambda piece: piece[0]):
            if at >= 0:
                texts[at].append("".join(text for _, text in run).strip())
    return list(map(join_texts, texts))


def _holding(turns: Sequence[Turn], time: float) -> int:
    """The index of the turn at this time, or -1."""
    at = bisect_right(turns, time, key=lambda turn: turn.start) - 1
    return at if at >= 0 and time <= turns[at].end else -1


def _samples(clip: Clip, turns: Sequence[Turn]) -> Iterator[tuple[Turn, int, bytes]]:
    with clip.open() as recording:
        rate, buffer = round(recording.source_rate), SampleBuffer()
        blocks = recording.blocks(rate)
        for turn in turns:
            start, end = round(turn.start * rate), round(turn.end * rate)
            while buffer.end < end and (block := next(blocks, None)) is not None:
                buffer.forget_before(min(start, buffer.end))
                buffer.append(block)
            yield turn, rate, _pcm(buffer.read(start, end)).tobytes()


def _pcm(samples: np.ndarray) -> np.ndarray:
    return np.asarray(np.rint(samples * 32768).clip(-32768, 32767), np.int16)
