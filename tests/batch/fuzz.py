"""Fuzzes the journal's reader. Anything but a VoiceDetectError is a finding.

pip install atheris
python tests/batch/fuzz.py CORPUS_FOLDER -max_total_time=600 -timeout=10 -rss_limit_mb=2000
"""

import contextlib
import json
import sys
import tempfile
import zlib
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["voice_detect"]):
    import voice_detect as vd
    from voice_detect.batch.journal import Journal
    from voice_detect.batch.stamps import plain


def read(path, data):
    """The data stands in the file as it is, and as a line with the right checksum."""
    path.write_bytes(b"voice-detect journal 1\n%s\nkey %08x %s" % (data, zlib.crc32(data), data))
    with contextlib.suppress(vd.VoiceDetectError):
        journal = Journal(path)
        if "key" in journal.offsets:
            journal.read("key")


if __name__ == "__main__":
    turns = (vd.Turn(0, 1, "A"),)
    speakers = {"A": vd.Speaker("A", 1, np.ones(2, np.float32))}
    words = vd.Transcript((vd.Cue("a", 0, 1, "A", (vd.Word("a", 0, 1, "A", {"p": [1]}),)),))
    seed = vd.Diarization(turns, turns, speakers, 1, transcript=words)
    (corpus := Path(sys.argv[1])).mkdir(exist_ok=True)
    (corpus / "seed").write_text(json.dumps(plain(seed)))
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, lambda data: read(Path(folder, "journal"), data))
        atheris.Fuzz()
