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
expected = vd.embed(samples, sample_rate=16000)
with tempfile.NamedTemporaryFile() as clip:
    samples.tofile(clip.name)
    command = [*sys.argv[1:], store.locate("campplus"), clip.name]
    exact, fast, int8 = (
        vd.normalize(np.array(subprocess.check_output([*command, precision]).split(), float))
        for precision in "012"
    )
difference = np.abs(exact - expected).max()
print(f"the embedding is within {difference:.1e}")
print(f"the cosine is {fast @ expected:.7f} at fast, and {int8 @ expected:.7f} at int8")
assert difference < 1e-5
assert fast @ expected > 0.9999
assert int8 @ expected > 0.995
