"""The benchmarks' inputs, small or large. Each is made in a scratch folder when first asked for."""

import json
import random
import wave
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

import voice_detect as vd
from voice_detect.arrays import Float32, Samples
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.audio.listing import audio_files
from voice_detect.results import numbered, talk_times

SAMPLES = Path(__file__).parents[2] / "samples"
TURNS_AN_HOUR, WORDS_A_TURN = 1000, 10


def write_wav(path: Path, samples: Samples) -> Path:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return path


def meeting(hours: float, seed: int) -> vd.Diarization:
    rng, step = random.Random(seed), 3600 / TURNS_AN_HOUR
    count = round(hours * TURNS_AN_HOUR)
    starts = (round(n * step + rng.uniform(0, 0.5), 3) for n in range(count))
    turns = tuple(vd.Turn(start, start + 3, numbered(rng.randrange(8))) for start in starts)
    speakers = {name: vd.Speaker(name, seconds) for name, seconds in talk_times(turns).items()}
    return vd.Diarization(turns, turns, speakers, hours * 3600.0, file="meeting.wav")


@dataclass
class Inputs:
    data: Path  # with the folders speakers, conversations and meetings
    folder: Path
    large: bool
    checkpoint: Path = Path()

    def _talk(self, seconds: int) -> Path:
        files = audio_files(self.data / "conversations")[-(8 if self.large else 1) :]
        speech = np.resize(np.concatenate(list(map(load, files))), seconds * SAMPLE_RATE)
        return write_wav(self.folder / f"{seconds}.wav", speech)

    @cached_property
    def clip(self) -> Path:
        return self._talk(300) if self.large else SAMPLES / "a1.flac"

    @cached_property
    def talk(self) -> Path:
        return self._talk(300 if self.large else 30)

    @cached_property
    def passage(self) -> Path:
        return self._talk(120) if self.large else self.talk

    @cached_property
    def recording(self) -> Path:
        return self._talk(3600) if self.large else self.talk

    @property
    def speakers(self) -> Path:
        return self.data / "speakers" if self.large else SAMPLES / "readers"

    @property
    def labelled(self) -> Path:
        return self.data / ("conversations" if self.large else "meetings")

    @cached_property
    def people(self) -> dict[str, Float32]:
        shape = 100_000 if self.large else 10, 192
        vectors = np.random.default_rng(0).standard_normal(shape, np.float32)
        return {f"person {n}": vector for n, vector in enumerate(vectors)}

    @cached_property
    def registry(self) -> vd.Registry:
        (registry := vd.Registry()).enroll_vectors(self.people)
        return registry

    @cached_property
    def gallery(self) -> Path:
        with vd.Registry.open(path := self.folder / "voices.db") as registry:
            registry.enroll_vectors(self.people)
        return path

    def _vectors(self, speakers: int, clips: int, noise: float) -> Path:
        rng, model = np.random.default_rng(0), f"{speakers}x{clips}-{noise}"
        names = [f"id{10000 + s}/video/{c:05}.wav" for s in range(speakers) for c in range(clips)]
        rows = rng.standard_normal((speakers, 192), np.float32).repeat(clips, axis=0)
        rows += noise * rng.standard_normal(rows.shape, np.float32)
        vd.Embeddings(names, rows, model, model, raw=True).save(self.folder / f"{model}.npz")
        return self.folder / f"{model}.npz"

    @cached_property
    def vectors(self) -> list[Path]:
        """Of two models with an EER near 1%; if large, about as many as in VoxCeleb1-E."""
        speakers, clips = (1250, 100) if self.large else (40, 10)
        return [self._vectors(speakers, clips, noise) for noise in (1.45, 1.5)]

    @cached_property
    def trials(self) -> Path:
        names = vd.Embeddings.load(self.vectors[0]).files
        count = 500_000 if self.large else 2000
        drawn = vd.evaluate_verification(self.vectors[0], trials=count).trials
        pairs = zip(drawn.same, drawn.left, drawn.right, strict=True)
        lines = (f"{int(same)} {names[a]} {names[b]}\n" for same, a, b in pairs)
        (path := self.folder / "trials.txt").write_text("".join(lines))
        return path

    def _meeting(self, seed: int) -> vd.Diarization:
        return meeting(10 if self.large else 0.1, seed)

    @cached_property
    def transcript(self) -> Path:
        """Whisper's JSON, in which each segment runs into the next turn."""
        segments = []
        for turn in self._meeting(0).turns:
            starts = [round(turn.start + 1 + 0.3 * n, 2) for n in range(WORDS_A_TURN)]
            words = [{"word": " word", "start": start, "end": start + 0.25} for start in starts]
            times = {"start": starts[0], "end": starts[-1] + 0.25}
            segments.append({**times, "text": " word" * WORDS_A_TURN, "words": words})
        (path := self.folder / "whisper.json").write_text(json.dumps({"segments": segments}))
        return path

    @cached_property
    def result(self) -> Path:
        """With its words."""
        vd.save(self._meeting(0), path := self.folder / "result.json", transcript=self.transcript)
        return path

    @cached_property
    def rttms(self) -> list[Path]:
        paths = [self.folder / f"{seed}.rttm" for seed in range(2)]
        for seed, path in enumerate(paths):
            vd.save(self._meeting(seed), path)
        return paths
