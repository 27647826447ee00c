"""Measures how far the pauses at a clip's ends move its spoof score.

DATA holds speakers/, and asvspoof/ with an index.tsv of path and label. Needs `piper-tts`.
"""

import argparse
import csv
from pathlib import Path

import numpy as np

import voice_detect as vd
from accuracy.measure_spoof import PIPER_VOICES, piper
from markdown_tables import Table, add_write_option
from voice_detect.arrays import Samples
from voice_detect.audio import SAMPLE_RATE, load

TABLE = Table("spoof-pauses", "Speech | Clips | As it is | Trimmed | With pauses of hiss")


def trimmed(samples: Samples) -> Samples:
    """From the first to the last 20 ms within 30 dB of the loudest."""
    size = SAMPLE_RATE // 50
    powers = np.square(samples[: len(samples) // size * size]).reshape(-1, size).mean(axis=1)
    loud = np.flatnonzero(powers > powers.max() / 1000)
    return samples[loud[0] * size : (loud[-1] + 1) * size]


def with_pauses(samples: Samples) -> Samples:
    """Half a second of white noise at -60 dBFS at each end; the speech itself is untouched."""
    before, after = np.random.default_rng(0).normal(0, 1e-3, (2, SAMPLE_RATE // 2))
    return np.concatenate([before, samples, after], dtype=np.float32)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("folder", type=Path, help="keeps the synthetic speech")
    parser.add_argument("-m", "--model", default="aasist")
    add_write_option(parser)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    sets = {
        "LibriSpeech readers": list(map(load, sorted(args.data.glob("speakers/*/*.flac"))[::16])),
        "Piper": piper(args.folder, PIPER_VOICES[0]),
    }
    with (args.data / "asvspoof" / "index.tsv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            clip = load(args.data / "asvspoof" / row["path"])
            sets.setdefault(f"ASVspoof 2019, {row['label']}", []).append(clip)
    detector = vd.SpoofDetector(args.model, threads=1)

    def cell(clips: list[Samples]) -> str:
        scores = [detector.score(clip, sample_rate=SAMPLE_RATE).score for clip in clips]
        return f"{np.median(scores):.1f} / {np.greater_equal(scores, 0).sum()}"

    changes = np.asarray, trimmed, with_pauses
    rows = (
        [name, str(len(clips)), *(cell([change(clip) for clip in clips]) for change in changes)]
        for name, clips in sets.items()
    )
    TABLE.report(rows, write=args.write, setup="`aasist`")


if __name__ == "__main__":
    main()
