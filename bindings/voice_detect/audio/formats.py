"""The one table of the formats that are read."""

import os
import re
from typing import NamedTuple

from ..files import StrPath

SIGNATURE_BYTES = 16


class AudioFormat(NamedTuple):
    suffixes: str
    signature: bytes = b""  # a pattern for the first bytes
    indexed: bool = False  # FFmpeg must seek in it, as for an index or tags at its end
    framed: bool = False  # a bare run of frames, whose first bytes could as well be samples
    timed: bool = False  # it stores timestamps; for the others FFmpeg makes them up


# By FFmpeg's name. Its other readers follow playlists, or take any bytes for samples on the
# strength of a file name. WAV is first, so that a quick start compiles no other pattern.
CONTAINERS = {
    "wav": AudioFormat(".bwf .rf64 .wav .wave", b"(RIF[FX]|RF64|BW64).{4}WAVE"),
    "aac": AudioFormat(".aac .adts", framed=True),
    "ac3": AudioFormat(".ac3", framed=True),
    "aiff": AudioFormat(".aif .aifc .aiff", b"FORM.{4}AIF"),
    "amr": AudioFormat(".amr .awb", b"#!AMR"),
    "ape": AudioFormat(".ape", b"MAC .[\0-\x10]"),
    "asf": AudioFormat(".asf .wma .wmv", b"\x30\x26\xb2\x75", timed=True),
    "au": AudioFormat(".au .snd", rb"\.snd"),
    "avi": AudioFormat(".avi .divx", b"RIFF.{4}AVI ", timed=True),
    "caf": AudioFormat(".caf", b"caff\0", indexed=True),
    "dsf": AudioFormat(".dsf", b"DSD \x1c"),
    "dss": AudioFormat(".dss", b"[\2\3]dss"),
    "dts": AudioFormat(".dts", framed=True),
    "eac3": AudioFormat(".eac3 .ec3", framed=True),
    "flac": AudioFormat(".flac", b"fLaC"),
    "flv": AudioFormat(".flv", b"FLV\1", timed=True),
    "loas": AudioFormat(".latm .loas", framed=True),
    "matroska": AudioFormat(".mka .mkv .weba .webm", b"\x1a\x45\xdf\xa3", timed=True),
    "mov": AudioFormat(
        ".3g2 .3ga .3gp .3gpp .f4a .f4v .m4a .m4b .m4r .m4v .mov .mp4 .qt .qta",
        b".{4}(ftyp(?!hei|mif1|avif|crx )|moov|mdat)|\0.{3}(wide|free)",  # but not photos
        indexed=True,
        timed=True,
    ),
    "mp3": AudioFormat(".m2a .mp2 .mp3 .mpa .mpga", b"ID3", framed=True),
    "mpc": AudioFormat(".mpc"),
    "mpc8": AudioFormat(".mpc", b"MPCK"),
    "mpeg": AudioFormat(".mpeg .mpg .vob", framed=True, timed=True),
    "mpegts": AudioFormat(".m2t .m2ts .mts .ts", framed=True, timed=True),
    "mxf": AudioFormat(".mxf", rb"\x06\x0e\x2b\x34", timed=True),
    "nistsphere": AudioFormat(".nist .sph", b"NIST_1A"),
    "nut": AudioFormat(".nut", b"nut/", timed=True),
    "ogg": AudioFormat(".oga .ogg .ogv .ogx .opus .spx", b"OggS", timed=True),
    "rm": AudioFormat(".ra .rm .rmvb", rb"\.RMF"),
    "shn": AudioFormat(".shn", b"ajkg"),
    "sox": AudioFormat(".sox", rb"\.SoX"),
    "tak": AudioFormat(".tak", b"tBaK"),
    "truehd": AudioFormat(".thd", framed=True),
    "tta": AudioFormat(".tta", b"TTA1", indexed=True),
    "voc": AudioFormat(".voc", b"Creative Voice", indexed=True),
    "w64": AudioFormat(".w64", rb"riff\.\x91"),
    "wv": AudioFormat(".wv", b"wvpk", indexed=True),
}
_HEADERLESS = AudioFormat(".al .alaw .mulaw .pcm .raw .ul .ulaw")
_BY_SUFFIX = {
    s: each for each in (*CONTAINERS.values(), _HEADERLESS) for s in each.suffixes.split()
}


def by_suffix(path: StrPath) -> AudioFormat | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())  # noqa: PTH122 (speed)


def by_signature(head: bytes) -> str | None:
    """The name of the container that starts so."""
    signed = (
        (name, each.signature) for name, each in CONTAINERS.items() if head and each.signature
    )
    return next((name for name, pattern in signed if re.match(pattern, head, re.DOTALL)), None)


def is_audio(path: StrPath) -> bool:
    """Whether it is named like a recording."""
    return by_suffix(path) is not None
