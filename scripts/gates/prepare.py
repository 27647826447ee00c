"""Get a subject's checkpoint and convert it, for the gates and the benchmark."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from gates.subjects import SUBJECTS, Published, Seeded
from voice_detect.convert import Conversion, convert
from voice_detect.convert.settings import show
from voice_detect.store.catalog import CATALOG
from voice_detect.store.install import sha256_of
from voice_detect.store.sources import Source


@dataclass(frozen=True)
class Prepared:
    checkpoint: Path
    model: Path
    weights: str  # publisher's, seeded or own
    settings: dict[str, str]  # what its configuration states, never what the converter assumes


def prepare(name: str, folder: Path, *, reduced: bool = False, own: Path | None = None) -> Prepared:
    """Writes FOLDER/NAME.gguf, from `own` or else from the subject's usual weights."""
    subject = SUBJECTS[name]
    folder.mkdir(parents=True, exist_ok=True)
    if own:
        checkpoint, converted, weights = own, own, "own"
    elif isinstance(subject, Published):
        checkpoint, weights = subject.checkpoint(folder), "publisher's"
        converted = subject.converted(folder) if subject.converted else checkpoint
    else:
        checkpoint = converted = _seeded(subject, folder / name, reduced)
        weights = "seeded"

    model, digest = folder / f"{name}.gguf", sha256_of(converted)
    if source := _stands_for(name, converted, digest, any_bytes=not own):
        # As the store converts it: with the catalog's settings, and no file read beside it.
        published = {"general.name": name}
        convert(converted, model, settings=source.settings, published=published, sha256=digest)
        return Prepared(checkpoint, model, "publisher's" if own else weights, {})
    conversion = convert(converted, model, sha256=digest)
    return Prepared(checkpoint, model, weights, stated(conversion) if own else {})


def stated(conversion: Conversion) -> dict[str, str]:
    """What the checkpoint's configuration says, and which toolkit it comes from."""
    toolkit = {key: value for key, value in conversion.assumed.items() if key == "toolkit"}
    return {key: show(value) for key, value in (toolkit | conversion.configured).items()}


def _stands_for(name: str, file: Path, digest: str, *, any_bytes: bool) -> Source | None:
    """The catalogued file that this one is, by its hash or else by its name."""
    for entry in CATALOG.values():
        for source in entry.sources:
            named = (entry.name, source.file_name) == (name, file.name)
            if source.sha256 == digest or (named and (any_bytes or not source.sha256)):
                return source
    return None


def _seeded(subject: Seeded, folder: Path, reduced: bool) -> Path:
    if reduced and subject.reduced:
        folder = folder.with_name(f"{folder.name}-reduced")
    if not folder.exists():
        from gates import references

        partial = folder.with_name(f"{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir()
        sizes = {**subject.sizes, **(subject.reduced if reduced else {})}
        references.module(subject.module).seed(partial / subject.file, **sizes)
        partial.rename(folder)
    return folder / subject.file
