"""Fuzzes the audio readers. Anything but a VoiceDetectError is a finding.

pip install atheris
python tests/audio/fuzz.py CORPUS_FOLDER -max_total_time=600 -timeout=20 -rss_limit_mb=2000
"""

import sys
import warnings
from pathlib import Path

import atheris
import numpy as np

sys.path[0] = str(Path(__file__).parents[1])
with atheris.instrument_imports(include=["voice_detect"]):
    import voice_detect as vd
    import voice_detect.audio.containers
    from audio.sounds import RATE, Pipe, encoded, movie, stereo, tone, wav
    from voice_detect.audio import Clip

# The first byte says how the rest is read.
PIPE, LIVE, THREADS, HEADERLESS, SECOND_TRACK = 1, 2, 4, 8, 16
CODECS = {
    "ac3": "ac3",
    "adts": "aac",
    "aiff": "pcm_s16be",
    "au": "pcm_mulaw",
    "avi": "mp2",
    "caf": "alac",
    "flac": "flac",
    "flv": "aac",
    "ipod": "aac",
    "mp3": "libmp3lame",
    "mpeg": "mp2",
    "ogg": "libopus",
    "w64": "pcm_u8",
    "wav": "adpcm_ms",
    "webm": "libopus",
    "wv": "wavpack",
}


def seeds():
    sound = tone(440, 0.1)
    yield wav(sound[:200]) + wav(stereo(sound, -sound)[:, :200], 8000)
    for container, codec in CODECS.items():
        yield (data := encoded(sound, container, codec, 48000))
        yield data + data
    yield encoded(sound, "ogg", "libopus")
    yield encoded(stereo(sound, -sound), "webm", "libopus", layout="stereo")
    for container in "matroska", "mp4", "mpegts":
        dub = {"samples": sound, "language": "fra"}
        yield movie(container, "aac", sound, sound, dub, shift=lambda t: t + 1 + (t > 0.04))


def run(data):
    flags, content = sum(data[:1]), data[1:]
    clip = Clip(
        Pipe(content) if flags & PIPE else content,
        encoding="s24le" if flags & HEADERLESS else None,
        sample_rate=8000,
        track=1 if flags & SECOND_TRACK else None,
    )
    try:
        with clip.open(threads=4 if flags & THREADS else 1, live=bool(flags & LIVE)) as recording:
            count = 0
            for block in recording.blocks():
                assert block.dtype == np.float32 and block.ndim == 1 and np.isfinite(block).all()
                if (count := count + len(block)) > 60 * RATE:  # a long gap takes few bytes
                    break
            edges = np.ravel(recording.gaps)
            assert (np.diff(edges, prepend=0) > -1e-6).all()
    except vd.VoiceDetectError as error:
        assert str(error).startswith(("<bytes>: ", "<stream>: "))


def main():
    warnings.simplefilter("error")
    warnings.simplefilter("ignore", vd.VoiceDetectWarning)
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(seeds()):
        for flags in 0, PIPE, PIPE | LIVE:
            (corpus / f"seed{number}-{flags}").write_bytes(bytes([flags]) + content)
    atheris.Setup(sys.argv, run)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
