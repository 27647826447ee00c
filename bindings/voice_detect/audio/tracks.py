"""Several sound tracks: which of them make up the recording, and reading those side by side."""

import re
from collections.abc import Sequence

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from ..errors import Note
from .reader import Reader
from .recording import BLOCK_FRAMES, Blocks, Recording, Track, check_track
from .resampling import BlockQueue
from .workers import Workers

_ROLES = (
    Disposition.dub
    | Disposition.comment
    | Disposition.karaoke
    | Disposition.clean_effects
    | Disposition.descriptions
    | Disposition.hearing_impaired
    | Disposition.visual_impaired
)
_ROLE_IN_TITLE = re.compile(r"\b(commentary|dub|dubbed|descripti(on|ve))\b", re.IGNORECASE)


def choose(reader: Reader, container: InputContainer, track: int | None) -> list[int]:
    """The track that a player would choose, and the other parts of its recording."""
    streams = container.streams.audio
    if track is not None:
        check_track(reader.name, track, len(streams))
        return [track]
    ranks = [(s.cctx is not None, bool(s.disposition & Disposition.default)) for s in streams]
    main = ranks.index(max(ranks))
    kinds = [_kind(container, stream) for stream in streams]
    others = [number for number in range(len(streams)) if number != main]
    parts = [number for number in others if kinds[number] == kinds[main]]
    if left := [_described(n, streams[n]) for n in others if n not in parts]:
        message = f"sound {', '.join(left)} left out; choose one with `track=`"
        reader.note(Note("track_left_out", message))
    return [main, *parts]


def _kind(container: InputContainer, stream: av.AudioStream) -> object:
    """A recorder writes all parts alike. Alternatives differ in something that a player shows."""
    return (
        stream.cctx and (stream.cctx.name, max(stream.cctx.channels, 2)),
        stream.language or "und",
        stream.disposition & _ROLES,
        bool(_ROLE_IN_TITLE.search(_title(stream))),
        [p.id for p in container.programs if stream.index in (s.index for s in p.streams)],
    )


def _title(stream: av.AudioStream) -> str:
    return stream.metadata.get("title") or stream.metadata.get("name", "")


def _described(number: int, stream: av.AudioStream) -> str:
    words = stream.cctx and stream.cctx.codec.canonical_name, stream.language, _title(stream)[:40]
    known = ", ".join(ascii(w) if not w.isprintable() else w for w in words if w and w != "und")
    return f"track {number} ({known or 'unknown codec'})"


def side_by_side(reader: Reader, tracks: Sequence[Track], workers: Workers) -> Track:
    """Each track as one channel. The first gives the gaps, as it is what a transcriber hears."""
    rate = max(track.rate for track in tracks)
    count = round(rate / 50) if reader.live else BLOCK_FRAMES
    mixes = [
        Recording(reader.name, each, workers, live=reader.live).blocks(rate) for each in tracks
    ]

    def blocks() -> Blocks:
        queues = [BlockQueue(block[None] for block in mix) for mix in mixes]
        while any(queues):
            rows = [np.hstack([np.empty((1, 0), np.float32), *q.take(count)]) for q in queues]
            longest = max(row.size for row in rows)
            yield rate, np.vstack([np.pad(row, ((0, 0), (0, longest - row.size))) for row in rows])

    return Track(rate, len(tracks), tracks[0].seconds, blocks(), gaps=tracks[0].gaps)
