"""Fits an encoder's channel compensation and calibration, which the package then comes with.

DATA holds speakers/ and commonvoice/, each with an index.tsv, and sounds/{rooms,noise,music}.
"""

import argparse
import csv
import itertools
import json
import pickle
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from scipy.optimize import brentq

import voice_detect as vd
from voice_detect.arrays import Ints, Samples
from voice_detect.audio import Monitor, load
from voice_detect.evaluation.channels import CHANNELS, CLEAN, Excerpts, fit_channel_model
from voice_detect.evaluation.metrics import PRIOR
from voice_detect.evaluation.simulation import RandomChannel, random_channels
from voice_detect.scoring.compensation import FITS, TRAITS, ChannelModel, sigmoid

T = TypeVar("T")
Fold = tuple[Ints, ChannelModel]  # the speakers that a fit has not seen
GROUPS = 4

CREDIT = (
    "Fitted on LibriSpeech (Panayotov, Chen, Povey and Khudanpur; CC BY 4.0) and Mozilla Common "
    "Voice (Ardila and others; CC0), through simulated channels with rooms from Conner's Impulse "
    "Response Library (MIT) and OpenAIR, noises from ESC-10 (Karol Piczak; CC BY 3.0) and others, "
    "and music from librosa's examples and digabi/map-tiles. It holds no audio and nobody's vector."
)


@dataclass(frozen=True)
class Corpus:
    clips: list[Samples]
    speakers: Ints
    sessions: Ints  # from 0 for each speaker: a chapter, or a day of uploads
    channels: list[RandomChannel]

    @classmethod
    def read(cls, data: Path) -> Self:
        clips, names, sessions = [], [], []
        for corpus in "speakers", "commonvoice":
            with (data / corpus / "index.tsv").open(encoding="utf-8") as file:
                for row in csv.DictReader(file, delimiter="\t"):
                    clips.append(load(data / corpus / row["path"]))
                    names.append(corpus + row["speaker"])
                    sessions.append(row.get("chapter") or row["session"])
        speakers, ranks = np.unique(names, return_inverse=True)[1], np.zeros(len(clips), int)
        for speaker in np.unique(speakers):
            own = speakers == speaker
            ranks[own] = np.unique(np.array(sessions)[own], return_inverse=True)[1]
        rooms, noises = (
            list(map(load, sorted((data / "sounds").glob(pattern))))
            for pattern in ("rooms/*.flac", "[mn]*/*.opus")
        )
        return cls(clips, speakers, ranks, random_channels(CHANNELS, rooms, noises))

    def excerpts(self, verifier: vd.Verifier, cache: Path | None) -> Excerpts:
        facts = self.clips, self.speakers, self.sessions, self.channels
        name = f"{verifier.extractor.origin.identity} excerpts"
        return cached(cache, name, lambda: Excerpts.simulate(verifier.extractor, *facts, Monitor()))


def cross_validated(excerpts: Excerpts) -> tuple[list[Fold], float]:
    """Fits that each leave out two groups of speakers, so that every pair of people is tested,
    and by how much their log odds are too high for those people."""
    groups = np.random.default_rng(0).permutation(excerpts.speakers.max() + 1) % GROUPS
    folds, targets, impostors = [], [], []
    for pair in itertools.combinations(range(GROUPS), 2):
        unseen = np.isin(groups, pair)
        model, *_ = fit_channel_model(excerpts[~unseen[excerpts.speakers]], vd.Scorer())
        others = excerpts[unseen[excerpts.speakers] & ~excerpts.odd & (excerpts.channels != CLEAN)]
        trials = others.trials()
        slopes, offsets = trials.apply(model.line, model.sides(others.vectors, others.seconds))
        odds = slopes * trials.apply(np.vecdot, others.vectors) + offsets
        shared = np.equal(*others.channels[[trials.left, trials.right]])
        folds.append((np.flatnonzero(unseen), model))
        targets.append(odds[shared & trials.same])
        impostors.append(odds[shared & ~trials.same])

    def slope_of_loss(excess: float) -> float:
        prior = np.log(PRIOR / (1 - PRIOR))
        same, other = (sigmoid(np.hstack(each) - excess + prior) for each in (targets, impostors))
        return float(PRIOR * (1 - same).mean() - (1 - PRIOR) * other.mean())

    return folds, float(brentq(slope_of_loss, -10, 10))


def lowered(model: ChannelModel, log_odds: float) -> ChannelModel:
    weights = model.weights.copy()
    weights[-TRAITS] -= log_odds / 2  # both sides add it
    return replace(model, weights=weights)


def cached(folder: Path | None, name: str, make: Callable[[], T]) -> T:
    if folder is None:
        return make()
    if not (path := folder / f"{name}.pickle").exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(make()))
    kept: T = pickle.loads(path.read_bytes())
    return kept


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path)
    parser.add_argument("-m", "--model")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cache", type=Path, help="a folder of your own, which keeps the vectors")
    return parser


def main() -> None:
    args = arguments(__doc__).parse_args()
    verifier = vd.Verifier(args.model, threads=args.threads)
    excerpts = Corpus.read(args.data).excerpts(verifier, args.cache)
    excess = cross_validated(excerpts)[1]
    model = lowered(fit_channel_model(excerpts, vd.Scorer())[0], excess)
    path = FITS / f"{verifier.extractor.origin.identity}.json"
    content = {"format_version": 1, "credit": CREDIT, **model.to_dict()}
    path.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
    print(f"{path}: weights {model.weights.round(2)}, with log odds lowered by {excess:.2f}")


if __name__ == "__main__":
    main()
