"""Score read speech against speech from espeak-ng and Piper.

Needs the `espeak-ng` program and the `piper-tts` package. The Piper voices are downloaded.
"""

import argparse
import subprocess
import wave
from pathlib import Path

import numpy as np
import soxr

import voice_detect as vd
from markdown_tables import Table, add_write_option
from voice_detect.arrays import Samples
from voice_detect.audio import SAMPLE_RATE, load

TABLE = Table(
    "spoof-scores",
    "Model | Speech | Clips | Median score | Scoring 0 or more | EER against the readers",
    keys=2,
)

ESPEAK_VOICES = ("en-us", "en-gb", "en-us+f3")
PIPER_VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
OPENINGS = (
    "The old ferry left the harbour before dawn",
    "Nobody in the village had seen the letter",
    "She counted the coins on the kitchen table",
    "A thin rain fell over the northern hills",
    "My brother kept bees behind the orchard wall",
)
ENDINGS = (
    "and by evening the whole matter was forgotten.",
    "but the doctor would not hear another word about it.",
    "while the children argued about whose turn it was.",
    "so we agreed to wait until the following spring.",
)
SENTENCES = [f"{opening}, {ending}" for opening in OPENINGS for ending in ENDINGS]


def espeak(folder: Path) -> list[Samples]:
    paths = []
    for voice in ESPEAK_VOICES:
        for index, sentence in enumerate(SENTENCES):
            paths.append(folder / f"espeak-{voice}-{index}.wav")
            subprocess.run(["espeak-ng", "-v", voice, "-w", paths[-1], sentence], check=True)
    return [load(path) for path in paths]


def piper(folder: Path, name: str) -> list[Samples]:
    """Piper's output is random, so files that are there already are kept."""
    paths = [folder / f"{name}-{index}.wav" for index in range(len(SENTENCES))]
    if not all(path.exists() for path in paths):
        from huggingface_hub import hf_hub_download
        from piper import PiperVoice

        file = "/".join(["en", *name.split("-"), f"{name}.onnx"])
        files = [hf_hub_download("rhasspy/piper-voices", file + end) for end in ("", ".json")]
        voice = PiperVoice.load(*files)
        for path, sentence in zip(paths, SENTENCES, strict=True):
            with wave.open(str(path), "wb") as output:
                voice.synthesize_wav(sentence, output)
    return [load(path) for path in paths]


def with_hiss(samples: Samples) -> Samples:
    """Half a second of pause at each end, and white noise at -60 dBFS throughout."""
    padded = np.pad(samples, SAMPLE_RATE // 2)
    return padded + np.random.default_rng(0).normal(0, 1e-3, len(padded)).astype(np.float32)


def narrowed(samples: Samples) -> Samples:
    result: Samples = soxr.resample(soxr.resample(samples, SAMPLE_RATE, 8000), 8000, SAMPLE_RATE)
    return result


def row(model: str, name: str, scores: list[float], genuine: list[float] | None) -> list[str]:
    eer = "-"
    if genuine:
        labels = [True] * len(genuine) + [False] * len(scores)
        eer = f"{vd.error_rates(genuine + scores, labels).eer:.1%}"
    share = np.mean(np.greater_equal(scores, 0))
    return [f"`{model}`", name, str(len(scores)), f"{np.median(scores):.1f}", f"{share:.0%}", eer]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speakers", type=Path, help="a folder of FLAC files for each reader")
    parser.add_argument("folder", type=Path, help="keeps the synthetic speech")
    parser.add_argument("--models", nargs="+", default=["aasist", "aasist-l"])
    add_write_option(parser)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    readers = [load(path) for path in sorted(options.speakers.glob("*/*.flac"))]
    genuine = {"readers": readers, "readers, through 8 kHz": list(map(narrowed, readers[::8]))}
    robotic = espeak(options.folder)
    neural = {f"Piper `{name}`": piper(options.folder, name) for name in PIPER_VOICES}
    synthetic = {
        "espeak-ng": robotic,
        "espeak-ng, with hiss": list(map(with_hiss, robotic)),
        **neural,
        "all Piper, with hiss": [with_hiss(clip) for clips in neural.values() for clip in clips],
    }
    for model in options.models:
        with vd.SpoofDetector(model) as detector:
            scores = {
                name: [detector.score(clip, sample_rate=SAMPLE_RATE).score for clip in clips]
                for name, clips in (genuine | synthetic).items()
            }
        rows = [
            row(model, name, values, scores["readers"] if name in synthetic else None)
            for name, values in scores.items()
        ]
        TABLE.report(rows, write=options.write)


if __name__ == "__main__":
    main()
