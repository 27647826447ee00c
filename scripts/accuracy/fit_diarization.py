"""Fits the settings that come with the package, and says what each term is worth on unseen data.

    python scripts accuracy.fit_diarization FITTING... --unseen UNSEEN... --write

Each argument is a folder of recordings with their RTTM files. The steps are those of `voice-detect
tune`, but they start from nothing and are repeated. With no FITTING, the settings stay as they are.
"""

import argparse
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

import voice_detect as vd
from accuracy.measure_diarization import examples
from markdown_tables import Row, Table, add_write_option
from voice_detect.arrays import unit
from voice_detect.diarization.embedding import pack
from voice_detect.diarization.labelling import Method
from voice_detect.diarization.perceptron import Perceptron, Stage
from voice_detect.diarization.settings import SHIPPED, STAGES, DiarizationSettings, shipped
from voice_detect.evaluation import fitting
from voice_detect.evaluation.example import Example
from voice_detect.evaluation.fitting import Lesson

CONSTANTS = Table("der-constants", "Settings | DER | False alarm | Confusion | Counts right")
TERMS = Table("der-terms", "Decision | Log loss | Its rise in percent, fitted again without a term")
CONFIDENCE = Table("der-confidence", "Confidence | Share of speech | Mean | Labels right")
UNITS, PULL = 12, 10
DRAWS, MEMBERS = 2, 4  # more rounds for merging, on new excerpts, and the perceptrons from each
STRIDES = 11, 7, 3, 1  # each round learns from every so many of the examples
# Round numbers for the search to start from, and a plain rule for each perceptron's first lessons.
START = {
    "first_share": 0.7,
    "noise_seconds": 1.5,
    "clarity_power": 1.0,
    "change_probability": 0.3,
    "bleed": 0.3,
    "overlap_probability": 0.75,
}
RULES: dict[Stage, dict[str, float]] = {
    "changes": {"gain": 4, "bias": -5},
    "merging": {"similarity": 5, "bias": -1},
    "speakers": {"cosine": 3, "must_link": 2, "bias": 2},
}
# The values that take each constant out.
WITHOUT: dict[str, object] = {
    "noise_seconds": 0.01,
    "clarity_power": 0,
    "change_probability": 1,
    "bleed": 0,
    "overlap_probability": 1,
    "nonspeech": (),
}


def excerpts(whole: list[Example], random: np.random.Generator) -> Iterator[Example]:
    """Short clips, in which many people say only a few words, as at the start of a live stream."""
    for example in whole:
        spans, length = example.evidence.spans, random.uniform(5, 35)
        start = random.uniform(0, max(0, spans.max(initial=0) - length))
        if len(rows := np.flatnonzero((spans[:, 0] >= start) & (spans[:, 1] <= start + length))):
            first, last = spans[rows[0], 0], spans[rows[-1], 1]
            turns = [t for t in example.turns if min(t.end, last) - max(t.start, first) > 0.1]
            yield Example(example.evidence.take(rows), turns, [(first, last)])


def in_two_manners(whole: list[Example], random: np.random.Generator) -> Iterator[Example]:
    """Read speech is even, but in talk a voice may drop, laugh or mumble for a second or two.

    So some of one person's segments are moved part of the way towards a voice of another recording.
    """
    for example, other in pairwise(each for each in whole if len(each.evidence.vectors)):
        evidence, people = example.evidence, example.heard(example.evidence.spans).argmax(axis=1)
        own = people == random.choice(people)
        voice = evidence.vectors[own].mean(axis=0)
        target = unit(other.evidence.vectors[:8].sum(axis=0)) * np.linalg.norm(voice)
        # From 4 to 45% of them, and often the short ones.
        chances = evidence.segments.seconds.clip(0.3) ** -random.uniform(0, 2)
        chances *= 0.04 * 11 ** random.random() / chances[own].mean()
        moved = own * (random.random(len(own)) < chances)
        shift = np.outer(moved, target - voice) * random.uniform(0.3, 0.7)
        shift = (shift * evidence.vectors.any(axis=1, keepdims=True)).astype(np.float32)
        parts = pack(unit(evidence.subsegments.astype(np.float32)) + 0.7 * shift[:, None])
        # The spectrum keeps its line and seat, and moves as from one syllable to another.
        drawn = evidence.spectra[random.choice(np.flatnonzero(own))]
        step = (random.choice(drawn) - drawn.mean(axis=0)) * random.uniform(0.1, 0.5)
        spectra = (evidence.spectra + moved[:, None, None] * step).clip(-127, 127).astype(np.int8)
        vectors = unit(evidence.vectors + shift)
        changed = replace(evidence, vectors=vectors, subsegments=parts, spectra=spectra)
        yield Example(changed, example.turns, example.uem)


def augmented(whole: list[Example], draw: int) -> list[Example]:
    random = np.random.default_rng(draw)
    varied = [*whole, *in_two_manners(whole[draw::6], random)]
    return [*varied, *excerpts(varied, random)]


def untrained(stage: Stage, seed: int = 0) -> Perceptron:
    """With the terms that the shipped one names."""
    random, names = np.random.default_rng(seed), getattr(shipped(), stage).inputs
    inputs = {k: (RULES[stage].get(k, 0), *random.normal(0, 0.2, UNITS).tolist()) for k in names}
    return Perceptron(inputs, (0,) * UNITS)


def mean_of(members: list[Perceptron]) -> Perceptron:
    """One wide perceptron that gives their mean odds."""
    own = np.mean([member.matrix[:, :1] for member in members], axis=0)
    matrix = np.hstack([own, *(member.matrix[:, 1:] for member in members)])
    outputs = np.concatenate([member.outputs for member in members]) / len(members)
    rows = map(fitting.rounded, matrix)
    return Perceptron(dict(zip(members[0].inputs, rows, strict=True)), fitting.rounded(outputs))


def fit(whole: list[Example]) -> DiarizationSettings:
    settings = shipped()._with({**START, **{k: untrained(k) for k in STAGES}, "nonspeech": ()})
    settings = fitting.fit_distance(whole, fitting.fit_nonspeech(whole, settings))
    both = augmented(whole, 0)
    for step, stride in enumerate(STRIDES):
        if step == 2:
            settings = fitting.search(both[::13], settings)
        taught = fitting.lessons(both[::stride], settings)
        settings = settings._with(
            {k: fitting.train(getattr(settings, k), taught[k], None, PULL) for k in STAGES}
        )
        print(settings, flush=True)
    # Few merges are hard, so single fits differ on them. The mean of several is steadier.
    members = [settings.merging]
    for draw in range(1, DRAWS + 1):
        lesson = fitting.lessons(augmented(whole, draw), settings)["merging"]
        seeds = range(len(members), len(members) + MEMBERS)
        members += [fitting.train(untrained("merging", k), lesson, None, PULL) for k in seeds]
        settings = replace(settings, merging=mean_of(members))
    return settings


def log_loss(perceptron: Perceptron, lesson: Lesson) -> float:
    sums = lesson.terms @ perceptron.matrix
    odds = sums[..., 0] + np.tanh(sums[..., 1:]) @ np.array(perceptron.outputs)
    odds = np.pad(np.where(lesson.possible, odds, -np.inf), [(0, 0), (0, 1)])
    right = np.column_stack([lesson.right, ~lesson.right.any(axis=1)])
    total, good = (np.logaddexp.reduce(np.where(k, odds, -np.inf), axis=1) for k in (True, right))
    return float(np.average(total - good, weights=lesson.weights))


def term_rows(
    seen: list[Example], unseen: list[Example], settings: DiarizationSettings
) -> Iterator[Row]:
    taught, asked = (fitting.lessons(each, settings) for each in (seen[::4], unseen))
    for stage in STAGES:
        perceptron, losses = fitting.train(untrained(stage), taught[stage], None, PULL), {}
        for term in perceptron.inputs:
            kept = np.array([name != term or name == "bias" for name in perceptron.inputs])
            lesson, test = (replace(x[stage], terms=x[stage].terms * kept) for x in (taught, asked))
            losses[term] = log_loss(fitting.train(perceptron, lesson, None, PULL), test)
        whole = losses.pop("bias")
        ranked = sorted(losses.items(), key=lambda pair: -pair[1])
        rises = (f"`{term}` {100 * (loss / whole - 1):.1f}" for term, loss in ranked)
        yield [f"`{stage}`", f"{whole:.3f}", ", ".join(rises)]


def constant_rows(unseen: list[Example], fitted: DiarizationSettings) -> Iterator[Row]:
    variants = {f"without `{k}`": replace(fitted, **{k: v}) for k, v in WITHOUT.items()}  # type: ignore[arg-type]
    for name, settings in {"as fitted": fitted, **variants}.items():
        method = Method(settings)
        scores = (example.score(example.result(method)) for example in unseen)
        report = vd.DiarizationReport({str(k): errors for k, errors in enumerate(scores)})
        total = report.total
        rates = total.der, total.false_alarm / total.speech, total.confusion / total.speech
        right = f"{report.counts_right} of {len(unseen)}"
        yield [name, *(f"{100 * rate:.2f}" for rate in rates), right]


def confidence_rows(unseen: list[Example], settings: DiarizationSettings) -> Iterator[Row]:
    """Of the turns as users get them, weighted by their length."""
    rows = []
    for example in unseen:
        turns = example.result(Method(settings)).turns
        spans = np.reshape([(turn.start, turn.end) for turn in turns], (-1, 2))
        labels = np.unique([turn.speaker for turn in turns], return_inverse=True)[1]
        seconds, right = np.diff(spans)[:, 0], example.right_seconds(spans, labels)
        rows.append(np.stack([[turn.confidence for turn in turns], seconds, right > seconds / 2]))
    confidence, seconds, right = np.hstack(rows)
    for low, high in (0, 0.5), (0.5, 0.7), (0.7, 0.9), (0.9, 0.97), (0.97, 1):
        weights = seconds * (low < confidence) * (confidence <= high)
        means = (f"{np.average(each, weights=weights):.2f}" for each in (confidence, right))
        yield [f"{low} to {high}", f"{weights.sum() / seconds.sum():.1%}", *means]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("fitting", type=Path, nargs="*")
    parser.add_argument("--unseen", type=Path, nargs="+", required=True)
    parser.add_argument("--cache", type=Path, help="a folder to keep the networks' evidence in")
    add_write_option(parser)
    args = parser.parse_args()
    diarizer = vd.Diarizer()
    seen, unseen = (
        [each for folder in folders for each in examples(diarizer, folder, args.cache).values()]
        for folders in (args.fitting, args.unseen)
    )
    settings = fit(seen) if seen else shipped()
    if args.write:
        settings.save(SHIPPED)
    CONSTANTS.report(constant_rows(unseen, settings), write=args.write)
    CONFIDENCE.report(confidence_rows(unseen, settings), write=args.write)
    if seen:
        TERMS.report(term_rows(seen, unseen, settings), write=args.write)


if __name__ == "__main__":
    main()
