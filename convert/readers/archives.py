"""Zip and tar archives, read in place and within limits. Nothing is extracted to disk."""

import gzip
import io
import tarfile
import zipfile
from typing import IO, Any, cast

from ..errors import ConvertError
from .checkpoint import MAX_BYTES, MAX_ENTRIES, MAX_INDEX_BYTES, check_limit


class _Metered:
    """A file that stops a library from reading more than `allowance` bytes of it."""

    def __init__(self, file: IO[bytes] | gzip.GzipFile) -> None:
        self._file = file
        self.allowance: float = MAX_INDEX_BYTES

    def read(self, size: int = -1) -> bytes:
        self.allowance -= max(size, 0)
        if self.allowance < 0:
            raise ConvertError(f"its directory is over the limit of {MAX_INDEX_BYTES:,} bytes")
        return self._file.read(size)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)


def open_zip(file: IO[bytes]) -> zipfile.ZipFile:
    metered = _Metered(file)
    archive = zipfile.ZipFile(cast(IO[bytes], metered))
    metered.allowance = float("inf")
    members = archive.infolist()
    check_limit("the number of archive members", len(members), MAX_ENTRIES)
    check_limit("the expanded size in bytes", sum(m.file_size for m in members), MAX_BYTES)
    if any(m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members):
        raise ConvertError("its archive uses a compression that torch does not read")
    return archive


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, limit: int = MAX_BYTES) -> bytes:
    check_limit(f"the size of {member.filename[:100]!r}", member.file_size, limit)
    with archive.open(member) as stream:
        return stream.read(member.file_size)  # a plain read() inflates past the stated size


def read_tar(file: IO[bytes], limits: dict[str, int], *, gzipped: bool) -> dict[str, io.BytesIO]:
    """The members named in `limits`, each of at most that many bytes."""
    metered = _Metered(gzip.GzipFile(fileobj=file) if gzipped else file)
    found, expanded = {}, 0
    with tarfile.open(fileobj=cast(IO[bytes], metered), mode="r:") as archive:
        for member in archive:
            expanded += member.size
            check_limit("the expanded size in bytes", expanded, MAX_BYTES)
            if member.size < 0 or member.issparse():
                raise ConvertError("its archive is corrupt")
            name = member.name.removeprefix("./")
            if name in limits and member.isfile():
                check_limit(f"the size of {name!r}", member.size, limits[name])
                metered.allowance += member.size
                found[name] = io.BytesIO(cast(IO[bytes], archive.extractfile(member)).read())
    if missing := sorted(limits.keys() - found.keys()):
        raise ConvertError(f"its archive has no {missing[0]!r}, which a .nemo file holds")
    return found
