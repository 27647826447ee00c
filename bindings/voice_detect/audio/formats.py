"""The one table of the formats that are read."""

import os
import re
from typing import NamedTuple

from ..files import StrPath


class AudioFormat(NamedTuple):
    suffixes: str
    signature: bytes = b""  # a pattern for the first 8 bytes
    indexed: bool = False  # its index or tags may stand at the end
    framed: bool = False  # a bare run of frames, whose first bytes could as well be samples
    guessed_length: bool = False  # from the bit rate, or from timestamps that may jump


# By FFmpeg's name. Its other readers follow playlists, or take any bytes for samples on the
# strength of a file name.
CONTAINERS = {
    "aac": AudioFormat(".aac", framed=True, guessed_length=True),
    "ac3": AudioFormat(".ac3", framed=True, guessed_length=True),
    "aiff": AudioFormat(".aif .aifc .aiff", b"FORM"),
    "amr": AudioFormat(".amr .awb", b"#!AMR", guessed_length=True),
    "ape": AudioFormat(".ape", b"MAC "),
    "asf": AudioFormat(".wma .wmv", b"\x30\x26\xb2\x75"),
    "au": AudioFormat(".au", rb"\.snd"),
    "avi": AudioFormat(".avi", b"RIFF"),
    "caf": AudioFormat(".caf", b"caff", indexed=True),
    "dsf": AudioFormat(".dsf", b"DSD "),
    "dss": AudioFormat(".dss", b"[\2\3]dss", guessed_length=True),
    "dts": AudioFormat(".dts", framed=True, guessed_length=True),
    "eac3": AudioFormat(".eac3", framed=True, guessed_length=True),
    "flac": AudioFormat(".flac", b"fLaC"),
    "flv": AudioFormat(".flv", b"FLV\1"),
    "loas": AudioFormat("", guessed_length=True),
    "matroska": AudioFormat(".mka .mkv .weba .webm", b"\x1a\x45\xdf\xa3"),
    "mov": AudioFormat(
        ".3g2 .3gp .m4a .m4b .m4v .mov .mp4", b".{4}(ftyp|moov|mdat|wide|free)", indexed=True
    ),
    "mp3": AudioFormat(".mp2 .mp3", b"ID3", framed=True),
    "mpc": AudioFormat(".mpc"),
    "mpc8": AudioFormat(".mpc", b"MPCK"),
    "mpeg": AudioFormat(".mpeg .mpg", framed=True, guessed_length=True),
    "mpegts": AudioFormat(".m2ts .mts .ts", framed=True, guessed_length=True),
    "mxf": AudioFormat(".mxf", rb"\x06\x0e\x2b\x34"),
    "nistsphere": AudioFormat(".nist .sph", b"NIST_1A"),
    "nut": AudioFormat("", b"nut/"),
    "ogg": AudioFormat(".oga .ogg .ogv .opus .spx", b"OggS"),
    "rm": AudioFormat(".rm", rb"\.RMF"),
    "shn": AudioFormat(".shn", b"ajkg"),
    "sox": AudioFormat("", rb"\.SoX"),
    "tak": AudioFormat(".tak", b"tBaK"),
    "truehd": AudioFormat(""),
    "tta": AudioFormat(".tta", b"TTA1"),
    "voc": AudioFormat(".voc", b"Creative"),
    "w64": AudioFormat(".w64", b"riff"),
    "wav": AudioFormat(".bwf .rf64 .wav .wave", b"RIFF|RF64|BW64"),
    "wv": AudioFormat(".wv", b"wvpk", indexed=True),
}
_HEADERLESS = AudioFormat(".al .alaw .mulaw .pcm .raw .ul .ulaw")
_BY_SUFFIX = {
    s: each for each in (*CONTAINERS.values(), _HEADERLESS) for s in each.suffixes.split()
}


def by_suffix(path: StrPath) -> AudioFormat | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())  # noqa: PTH122 (speed)


def by_signature(head: bytes) -> AudioFormat | None:
    signed = (each for each in CONTAINERS.values() if each.signature)
    return next((each for each in signed if re.match(each.signature, head, re.DOTALL)), None)


def is_audio(path: StrPath) -> bool:
    """Whether it is named like a recording."""
    return by_suffix(path) is not None
