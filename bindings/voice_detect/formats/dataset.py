"""A folder of clips, with manifests for people, for Hugging Face `datasets` and for Lhotse."""

import contextlib
import json
import re
import tempfile
import wave
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..audio.guard import Guard
from ..errors import OutputError
from ..files import StrPath, composed, csv_text, make_folder
from ..words import join_texts
from .tables import spreadsheet_text

MANIFESTS = "metadata.jsonl", "supervisions.jsonl", "manifest.csv"
PARTIAL = f".{'[0-9a-f]' * 16}.partial"
MAX_WAV_BYTES = (1 << 32) - 64

# What some file system, shell pattern or spreadsheet gives a meaning to.
_UNSAFE = re.compile(r'[\x00-\x20\x7f-\x9f\ud800-\udfff<>:"/\\|?*\[\]%$;.]+')
_DEVICE = re.compile(r"(?i)^(con|prn|aux|nul|(com|lpt)\d)$")
# `datasets` would take these for the names of splits, and leave out all other files.
_SPLIT = re.compile(r"(?<![A-Za-z])(train(ing)?|val(id(ation)?)?|dev|test(ing)?|eval(uation)?)")


@dataclass(frozen=True, slots=True)
class Excerpt:
    """One speaker from `start` to `end` seconds of `file`, and from `offset` in `path`."""

    path: str  # within the folder
    file: str
    speaker: str
    start: float
    end: float
    confidence: float  # that it is this speaker
    text: str
    offset: float = 0.0


class Dataset:
    """For the clips of `recordings`. Neither they nor the other `inputs` are ever replaced."""

    def __init__(
        self, folder: StrPath, recordings: list[str], inputs: Iterable[StrPath], *, overwrite: bool
    ) -> None:
        self.folder, self.guard = Path(folder), Guard([*recordings, *inputs], overwrite=overwrite)
        self.manifests = [self.folder / name for name in MANIFESTS]
        make_folder(self.folder)
        self.guard.check(chosen=self.manifests)
        self.earlier: list[Excerpt] = []  # as the last complete run left it
        with contextlib.suppress(OSError, OutputError):
            Guard().check(chosen=self.manifests[1:2])  # only what we wrote is read
            lines = self.manifests[1].read_bytes().splitlines()
            self.earlier = [Excerpt(**json.loads(line)["custom"]["source"]) for line in lines]
        if not overwrite and (lost := {each.file for each in self.earlier}.difference(recordings)):
            raise OutputError(
                f"{folder}: holds the clips of {min(lost)}; give that too, choose another folder, "
                "or replace them with `overwrite=`"
            )
        self._owners: dict[tuple[str, str], str] = {}

    def name(self, kind: str, text: str) -> str:
        """A part of a path, which no other text of this kind gets, in any letter case."""
        name = _UNSAFE.sub("_", composed(text)).encode()[:90].decode(errors="ignore")
        name = _SPLIT.sub(lambda word: word[0].title(), name.lstrip("_=+-@~") or "unnamed")
        name = _DEVICE.sub(r"\1_", name)
        if self._owners.setdefault((kind, name.casefold()), text) == text:
            return name
        return f"{name}-{zlib.crc32(text.encode(errors='backslashreplace')):08x}"

    def write_audio(self, path: str, rate: int, parts: Iterable[bytes], recipe: str | None) -> None:
        """As a mono WAV file, from 16-bit samples."""
        make_folder((self.folder / path).parent)
        with tempfile.SpooledTemporaryFile(1 << 24, dir=str(self.folder)) as content:
            with wave.open(content, "wb") as file:
                file.setparams((1, 2, rate, 0, "NONE", ""))
                for part in parts:
                    if content.tell() + len(part) > MAX_WAV_BYTES:
                        raise OutputError(f"{path}: a WAV file holds 4 GiB; leave out `join=`")
                    file.writeframes(part)
            self.guard.write(self.folder / path, content, recipe=recipe)

    def holds(self, recipe: str | None) -> bool:
        """Whether the folder was finished by this recipe, and lacks nothing."""
        clips = ((self.folder / each.path).exists() for each in self.earlier)
        return all(self.guard.holds(path, recipe) for path in self.manifests) and all(clips)

    def finish(self, excerpts: Sequence[Excerpt], joined: bool, recipe: str | None) -> None:
        """Removes the clips of earlier runs, unless changed or moved, and writes the manifests."""
        files: dict[str, list[Excerpt]] = {}
        for each in excerpts:
            files.setdefault(each.path, []).append(each)
        listed = {self.folder / each.path for each in self.earlier}
        found = {p for p in self.folder.glob("*/*.wav") if p.name.startswith(f"{p.parent.name}_")}
        found |= listed.intersection(self.folder.glob("*.wav"))
        for path in (*self.folder.glob(PARTIAL), *self.folder.glob(f"*/{PARTIAL}")):
            path.unlink(missing_ok=True)  # of a run that was killed
        for path in found - {self.folder / path for path in files}:
            with contextlib.suppress(OSError, OutputError):
                self.guard.check(chosen=[path])
                path.unlink()
                path.parent.rmdir()
        texts = (
            _lines(_metadata(parts, joined) for parts in files.values()),
            _lines(map(_supervision, range(len(excerpts)), excerpts)),
            csv_text(row[: 7 + joined] for row in [Excerpt.__match_args__, *map(_row, excerpts)]),
        )
        for path, text in zip(self.manifests, texts, strict=True):
            self.guard.write(path, text.encode(errors="backslashreplace"), recipe=recipe)


def is_clip_in(folder: StrPath, file: str) -> bool:
    """Whether an earlier run wrote it, into a folder that lies within the inputs."""
    with contextlib.suppress(OutputError, ValueError):
        if Path(file).is_file() and Path(file).resolve().is_relative_to(Path(folder).resolve()):
            Guard().check(chosen=[file])
            return True
    return False


def _row(excerpt: Excerpt) -> list[str]:
    values = asdict(excerpt).values()
    return [spreadsheet_text(x) if isinstance(x, str) else f"{x:.3f}" for x in values]


def _metadata(parts: list[Excerpt], joined: bool) -> dict[str, object]:
    fields = asdict(parts[0]) | {"text": join_texts(part.text for part in parts)}
    keys = ("speaker", "text") if joined else Excerpt.__match_args__[1:-1]
    return {"file_name": fields["path"]} | {key: fields[key] for key in keys}


def _supervision(number: int, excerpt: Excerpt) -> dict[str, object]:
    return {
        "id": f"{Path(excerpt.path).stem}-{number}",
        "recording_id": Path(excerpt.path).stem,
        "start": excerpt.offset,
        "duration": round(excerpt.end - excerpt.start, 3),
        "channel": 0,
        "text": excerpt.text,
        "speaker": excerpt.speaker,
        "custom": {"source": asdict(excerpt)},
    }


def _lines(records: Iterable[object]) -> str:
    return "".join(json.dumps(record) + "\n" for record in records)
