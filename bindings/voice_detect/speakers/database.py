"""An enrolled voice, and where voices are kept: in SQLite, private to its owner or in memory."""

import math
import os
import sqlite3
import threading
import unicodedata
import weakref
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from ..arrays import Float32
from ..audio.bandwidth import BANDS, Band
from ..errors import Note, VoicesError
from ..files import composed
from ..scoring.decision import Voiceprint
from ..scoring.embeddings import ModelIdentity
from ..scoring.vectors import as_rows, as_vector, normalize, require_direction

MAX_NAME_LENGTH = 200
_UNPRINTABLE = {"Cc", "Cs", "Zl", "Zp"}  # controls, undecodable bytes and line breaks

FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"VDvo")
_WAIT_SECONDS = 60  # for another process's write
_BLOCK = 512  # voices read at once; their vectors stay in the CPU's cache
_SCHEMA = (
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
    # One row. `revision` is drawn anew by each write, so readers see when their index is stale.
    """CREATE TABLE model (
        name TEXT NOT NULL, identity TEXT NOT NULL, dimensions INTEGER NOT NULL,
        revision INTEGER NOT NULL)""",
    """CREATE TABLE voices (
        name TEXT NOT NULL PRIMARY KEY, seconds REAL NOT NULL, weight REAL NOT NULL,
        wide_clips INTEGER NOT NULL, narrow_clips INTEGER NOT NULL, line_clips INTEGER NOT NULL,
        vector BLOB NOT NULL)""",
)


def clean_name(name: str) -> str:
    """One spelling per name, however a keyboard or a file system composed its accents."""
    if not isinstance(name, str):
        raise VoicesError(f"a name must be text, not {type(name).__name__}")
    name = composed(name).strip()
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise VoicesError(f"a name must have 1 to {MAX_NAME_LENGTH} characters")
    if not name.isprintable() and any(unicodedata.category(c) in _UNPRINTABLE for c in name):
        raise VoicesError(f"{name!r}: a name must be one line of valid text")
    return name


@dataclass(frozen=True, eq=False)
class Voice:
    """The average of a person's clips. The clips' own vectors are not kept.

    `vector` points along the sum of the clips' unit vectors, and `weight` is the length of that
    sum, which lets a later clip count as much as each earlier one. The length of `vector` is the
    clips' mean raw length, which pyannote's PLDA needs.
    """

    name: str
    clips_by_band: dict[Band, int]
    seconds: float
    weight: float
    vector: Float32 = field(repr=False)
    notes: tuple[Note, ...] = ()  # on the clips of this enrolment; not stored

    @classmethod
    def of(cls, name: str, prints: Sequence[Voiceprint], earlier: "Voice | None" = None) -> Self:
        """The voice of these clips, together with those of `earlier`."""
        if not prints:
            raise VoicesError(f"{name}: no clips to enrol from")
        rows = as_rows([as_vector(clip.vector) for clip in prints])
        if not 1e-30 < np.abs(rows).max(axis=1).min() <= np.abs(rows).max() < 1e30:
            raise VoicesError(f"{name}: the vectors' lengths are beyond single precision")
        lengths = np.sqrt(np.vecdot(rows, rows))
        total, length = (1 / lengths) @ rows, sum(lengths.tolist())
        bands, seconds = Counter(clip.band for clip in prints), sum(clip.seconds for clip in prints)
        if earlier:
            total += normalize(earlier.vector) * earlier.weight
            length += float(np.linalg.norm(earlier.vector)) * earlier.clips
            bands.update(earlier.clips_by_band)
            seconds += earlier.seconds
        weight, clips = math.sqrt(total @ total), bands.total()
        require_direction(weight / clips)
        vector = (total * (length / clips / weight)).astype(np.float32)
        return cls(name, dict(bands), float(seconds), weight, vector)

    @property
    def clips(self) -> int:
        return sum(self.clips_by_band.values())

    @property
    def voiceprint(self) -> Voiceprint:
        mix = self.clips_by_band
        commonest = max(mix, key=mix.__getitem__)
        return Voiceprint(self.vector, self.seconds, commonest, source=self.name)


class Transaction:
    """A consistent view of the voices. A database that was never written has no `origin`."""

    def __init__(self, connection: sqlite3.Connection, label: str) -> None:
        self._run, self._run_many, self._label = connection.execute, connection.executemany, label
        self.origin: ModelIdentity | None = None
        self.dimensions = self.revision = 0
        if not self._run("SELECT 1 FROM sqlite_master").fetchone():
            return
        if self._run("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise VoicesError(f"{label}: not a voices file")
        if (version := self._run("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
            raise VoicesError(f"{label}: format version {version}; only {FORMAT_VERSION} is known")
        match self._run("SELECT * FROM model").fetchone():
            case (str(name), str(identity), int(dimensions), int(revision)):
                self.origin = ModelIdentity(name, identity)
                self.dimensions, self.revision = dimensions, revision
            case _:
                raise self._damaged()

    def create(self, origin: ModelIdentity, dimensions: int) -> None:
        for statement in _SCHEMA:
            self._run(statement)
        row = (origin.name, origin.identity, dimensions)
        self._run("INSERT INTO model VALUES (?, ?, ?, 0)", row)
        self.origin, self.dimensions = origin, dimensions

    def count(self) -> int:
        return sum(count for (count,) in self._select("count(*) FROM voices"))

    def names(self) -> list[str]:
        return [name for (name,) in self._select("name FROM voices ORDER BY name")]

    def voices(self) -> Iterator[Voice]:
        return map(self._voice, self._select("* FROM voices ORDER BY name"))

    def get(self, name: str) -> Voice | None:
        return next(map(self._voice, self._select("* FROM voices WHERE name = ?", name)), None)

    def known(self, name: str) -> Voice:
        if voice := self.get(clean_name(name)):
            return voice
        raise VoicesError(f"{self._label}: has no voice named {name}")

    def blocks(self) -> Iterator[tuple[tuple[str, ...], Float32, tuple[float, ...]]]:
        """All names with their vectors and seconds, some hundreds at a time."""
        cursor = self._select("name, vector, CAST(seconds AS REAL) FROM voices")
        while rows := cursor.fetchmany(_BLOCK):
            names, blobs, seconds = zip(*rows, strict=True)
            yield names, self._vectors(blobs), seconds

    def put(self, voices: Iterable[Voice]) -> None:
        def row(voice: Voice) -> tuple[object, ...]:
            clips = (voice.clips_by_band.get(band, 0) for band in BANDS)
            return voice.name, voice.seconds, voice.weight, *clips, voice.vector.astype("<f4").data

        self._run_many(
            "INSERT OR REPLACE INTO voices VALUES (?, ?, ?, ?, ?, ?, ?)", map(row, voices)
        )
        self._revise()

    def delete(self, names: Iterable[str]) -> None:
        """Writes the other rows anew: zeroing a row misses copies left when SQLite moved it."""
        self._run_many("DELETE FROM voices WHERE name = ?", zip(names))
        self._run("CREATE TEMP TABLE kept AS SELECT * FROM voices")
        self._run("DELETE FROM voices")
        self._run("INSERT INTO voices SELECT * FROM kept")
        self._run("DROP TABLE kept")
        self._revise()

    def _select(self, query: str, *values: str) -> sqlite3.Cursor:
        return self._run(f"SELECT {query}", values) if self.origin else self._run("")

    def _revise(self) -> None:
        self.revision = int.from_bytes(os.urandom(8), signed=True)
        self._run("UPDATE model SET revision = ?", (self.revision,))

    def _voice(self, row: tuple[Any, ...]) -> Voice:
        match row:
            case (str(name), float(seconds), float(weight), int(), int(), int(), blob):
                clips = {band: count for band, count in zip(BANDS, row[3:6], strict=True) if count}
                if clips and min(clips.values()) > 0 and seconds >= 0 and 0 < weight < 2**63:
                    return Voice(name, clips, seconds, weight, self._vectors([blob])[0])
        raise self._damaged()

    def _vectors(self, blobs: Iterable[bytes]) -> Float32:
        size = 4 * self.dimensions
        if not all(type(blob) is bytes and len(blob) == size > 0 for blob in blobs):
            raise self._damaged()
        vectors = np.frombuffer(b"".join(blobs), "<f4").reshape(-1, self.dimensions)
        if not (np.isfinite(vectors).all() and vectors.any(axis=1).all()):
            raise self._damaged()
        return vectors

    def _damaged(self) -> VoicesError:
        return VoicesError(f"{self._label}: the voices file is damaged")


class Database:
    """A file is opened for each transaction, so it is safe to fork, and to copy when idle."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = None if path is None else Path(path).resolve()
        self.label = "the registry" if path is None else str(path)
        self.lock = threading.RLock()
        self._memory = _connect(":memory:") if path is None else None
        with _forking:
            _databases.add(self)

    def __getstate__(self) -> tuple[Path | None, str, bytes | None]:
        with self.transaction() as view:
            content = self._memory.serialize() if self._memory and view.origin else None
        return self.path, self.label, content

    def __setstate__(self, state: tuple[Path | None, str, bytes | None]) -> None:
        path, label, content = state
        Database.__init__(self, path)
        self.label = label
        if self._memory and content:
            self._memory.deserialize(content)

    def __del__(self) -> None:
        if memory := getattr(self, "_memory", None):
            memory.close()

    @contextmanager
    def transaction(self, *, write: bool = False) -> Iterator[Transaction]:
        """All of the block's changes are stored, or none. Writers wait for each other."""
        try:
            with self.lock, ExitStack() as stack:
                connection = self._memory or stack.enter_context(closing(self._open(write)))
                stack.enter_context(connection).execute("BEGIN IMMEDIATE" if write else "BEGIN")
                view = Transaction(connection, self.label)
                if write and self.path and not view.origin:
                    self.path.chmod(0o600)  # an empty file that someone else made for us
                yield view
        except OSError as error:
            raise VoicesError(f"{self.label}: {error.strerror}") from None
        except UnicodeDecodeError:
            raise VoicesError(f"{self.label}: the voices file is damaged") from None
        except sqlite3.Error as error:
            foreign = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_NOTADB
            cause = "not a voices file" if foreign else error
            raise VoicesError(f"{self.label}: {cause}") from None

    def _open(self, create: bool) -> sqlite3.Connection:
        assert self.path
        if create:
            # SQLite would make it readable by all. Its journal takes the same mode as the file.
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
        if not self.path.exists():
            return _connect(":memory:")
        # SQLite would take a file of one byte for an empty one, and overwrite it.
        if not self.path.is_file() or self.path.stat().st_size == 1:
            raise VoicesError(f"{self.label}: not a voices file")
        return _connect(str(self.path))  # SQLite refuses the URI of a file on a Windows share


_databases = weakref.WeakSet[Database]()
_forking, _held = threading.RLock(), ExitStack()


def _wait_for_transactions() -> None:
    """A child would inherit another thread's lock, and its half-made change, for ever."""
    _forking.acquire()
    for database in list(_databases):
        _held.enter_context(database.lock)


def _resume() -> None:
    _held.close()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_transactions, after_in_parent=_resume, after_in_child=_resume
    )


def _connect(address: str) -> sqlite3.Connection:
    connection = sqlite3.connect(
        address, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
    )
    # Deleted rows are zeroed, and no temporary copy goes to another file.
    connection.executescript(
        "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF"
    )
    return connection
