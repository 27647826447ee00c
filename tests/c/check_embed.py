"""check_embed.py COMMAND...: another build of examples/embed.c against the installed library."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import voice_detect as vd
from voice_detect import store
from voice_detect.audio import load

samples = load(Path(__file__).parents[2] / "samples" / "a1.flac")[:24000]
with tempfile.NamedTemporaryFile() as clip:
    samples.tofile(clip.name)
    printed = subprocess.check_output([*sys.argv[1:], store.locate("campplus"), clip.name])
found = vd.normalize(np.array(printed.split(), float))
difference = np.abs(found - vd.embed(samples, sample_rate=16000)).max()
print(f"the embedding is within {difference:.1e}")
assert difference < 1e-5
