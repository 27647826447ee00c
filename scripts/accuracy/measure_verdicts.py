"""Measures the default verdicts and names on speakers and channels that their fit has not seen.

DATA is that of fit_channels. CHANNELS is a Python file whose `CHANNELS` maps names to functions of
16 kHz samples and a random generator. It needs "clean" and "phone", and its
names should be among those of BANDS.
"""

import itertools
import runpy
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path

import numpy as np

import voice_detect as vd
from accuracy.fit_channels import Corpus, arguments, cached, cross_validated, lowered
from markdown_tables import Row, Table, add_write_option
from voice_detect.arrays import Float64, Ints, Mask, Samples
from voice_detect.audio import SAMPLE_RATE
from voice_detect.evaluation.channels import Excerpts
from voice_detect.evaluation.metrics import DecisionRates
from voice_detect.evaluation.trials import Trials
from voice_detect.scoring.calibration import Impostors, log_loss
from voice_detect.scoring.decision import DecisionPolicy, Verdicts

VERIFICATION = Table(
    "verification",
    "Channel | False accepts | With its kind left out | Not accepted | Called different"
    " | Impostors called different",
)
EDGES = 0, 0.05, 0.5, 0.9, 0.99, 1  # of probability
RELIABILITY = Table(
    "reliability",
    "Channel | Cllr | Under 0.05 | 0.05 to 0.5 | 0.5 to 0.9 | 0.9 to 0.99 | Over 0.99",
)
CLIP_FACTS = Table(
    "bands", "Channel | Its band | Clips given it | Taken for a blend | Pairs held to the default"
)
IDENTIFICATION = Table("identification", "Channel | Named | Misnamed | Impostors named")
CALLS = Table("calls", "On the telephone | Count")

Channel = Callable[[Samples, np.random.Generator], Samples]
Prints = list[vd.Voiceprint | None]  # None for a clip with too little speech
Fold = tuple[Ints, vd.Calibration]  # the speakers that a fit has not seen

# The steps of a random channel that are of one kind with each measured channel.
KINDS = {
    "phone": {"companding", "band-pass"},
    "phone, hiss": {"hiss"},
    "phone, clipped": {"clipping"},
    "phone, upsampled": {"upsampling"},
    "opus 8k": {"opus"},
    "mp3 16k": {"mp3"},
    "room": {"room"},
    "noise": {"noise"},
}
BANDS = dict.fromkeys(["clean", "mp3 16k", "room", "noise"], "wide")
BANDS |= {"8 kHz": "narrow", "opus 8k": "narrow"} | {k: "line" for k in KINDS if "phone" in k}
GALLERY, CLIPS, DRAWS = 30, 3, 3


def flat_calibration(verifier: vd.Verifier) -> vd.Calibration:
    """As of version 1, and accepting everything."""
    origin = verifier.extractor.origin
    return vd.Calibration(origin, "cosine", -1, vd.Logistic(0, 0), Impostors(0, 0))


def folds(verifier: vd.Verifier, excerpts: Excerpts) -> list[Fold]:
    fits, excess = cross_validated(excerpts)
    blank = flat_calibration(verifier)
    return [(unseen, replace(blank, channels=lowered(model, excess))) for unseen, model in fits]


def embed(verifier: vd.Verifier, corpus: Corpus, channel: Channel, seconds: float = 5) -> Prints:
    """The start of each clip, as `verify` takes it."""
    random, end = np.random.default_rng(0), round(seconds * SAMPLE_RATE)
    clips = (vd.Clip(channel(clip[:end], random), sample_rate=SAMPLE_RATE) for clip in corpus.clips)
    found = verifier.extractor.embed_each(clips)
    return [p if isinstance(p, vd.Voiceprint) and p.seconds >= 1 else None for p in found]


def judged(
    corpus: Corpus, fits: list[Fold], first: Prints, second: Prints
) -> tuple[Verdicts, Mask]:
    """On all trials, with their labels. A blend is inconclusive, with no odds."""
    usable = np.flatnonzero([bool(a and b) for a, b in zip(first, second, strict=True)])
    left, right = np.triu_indices(len(usable), 1)
    speakers, sessions = corpus.speakers[usable], corpus.sessions[usable]
    same = speakers[left] == speakers[right]
    prints = [p for side in (first, second) for row in usable if (p := side[row])]
    trials = Trials(left, right + len(usable), same)[~same | (sessions[left] != sessions[right])]
    single = trials.within(np.array([not p.several_speakers for p in prints]))
    found = np.full((4, len(trials)), np.nan)
    for unseen, calibration in fits:
        policy = DecisionPolicy(calibration.origin, calibration=calibration)
        own = single & trials.within(np.isin(np.tile(speakers, 2), unseen))
        found[:, own] = trials[own].apply(policy.judge, prepared(policy, prints))
    return Verdicts(found[0], found[1], found[2], found[3] > 0), trials.same


def prepared(policy: DecisionPolicy, prints: list[vd.Voiceprint]) -> Float64:
    vectors, seconds = np.array([p.vector for p in prints]), [p.seconds for p in prints]
    return policy.prepare(vectors, seconds, [p.degraded for p in prints])


def rates(verdicts: Verdicts, same: Mask) -> list[float]:
    """False accepts, targets not accepted and called different, and impostors called different."""
    return [*astuple(DecisionRates.of(verdicts, same))[:3], verdicts.different[~same].mean()]


def reliability(verdicts: Verdicts, same: Mask) -> Row:
    """Cllr, and for each range the mean stated probability and the share of target trials."""
    known = np.isfinite(verdicts.log_odds)
    odds, chances, same = verdicts.log_odds[known], verdicts.probabilities[known], same[known]
    weights = 0.5 / np.bincount(same)[same.astype(int)]  # for even odds beforehand
    total, stated, true = (
        np.histogram(chances, EDGES, weights=weights * each)[0] for each in (1, chances, same)
    )
    cells = (f"{a:.3f} / {b:.3f}" for a, b in zip(stated / total, true / total, strict=True))
    return [f"{log_loss(odds, same, weights)[0] / np.log(2):.3f}", *cells]


def clip_facts(verifier: vd.Verifier, corpus: Corpus, name: str, found: Prints) -> Row:
    """Of the speakers that `fit_bands` leaves out, but for the blends, which are of all."""
    prints = [p for p, speaker in zip(found, corpus.speakers, strict=True) if p and speaker % 2]
    encoder, old = verifier.extractor.encoder, flat_calibration(verifier)
    policy = DecisionPolicy(encoder.origin, encoder.entry, calibration=old)
    left, right = np.triu_indices(len(prints), 1)
    limits = Trials(left, right, left < 0).apply(policy.judge, prepared(policy, prints))[1]
    return [
        f"`{BANDS[name]}`",
        f"{sum(p.band == BANDS[name] for p in prints)} of {len(prints)}",
        f"{np.mean([p.several_speakers for p in found if p]):.1%}",
        f"{np.mean(limits > old.threshold):.1%}",
    ]


def galleries(
    verifier: vd.Verifier, corpus: Corpus, fits: list[Fold], prints: Prints, draws: int
) -> Iterator[tuple[vd.Registry, dict[str, Ints]]]:
    """Some unseen people enrolled, and the clips of all unseen people that enrolment left."""
    random = np.random.default_rng(0)
    single = np.array([bool(p and not p.several_speakers) for p in prints])
    for (unseen, calibration), _ in itertools.product(fits, range(draws)):
        voices, left = vd.Registry(verifier.extractor.encoder, calibration=calibration), {}
        for speaker in random.permutation(unseen):
            own = random.permutation(np.flatnonzero((corpus.speakers == speaker) & single))
            if len(voices) < GALLERY and len(own) > CLIPS:
                voices.enroll_vectors({str(speaker): [p for n in own[:CLIPS] if (p := prints[n])]})
                own = own[CLIPS:]
            left[str(speaker)] = own
        yield voices, left


def naming(found: Iterator[tuple[vd.Registry, dict[str, Ints]]], probes: Prints) -> Row:
    known, impostors = [], []
    for voices, left in found:
        for speaker, rows in left.items():
            names = [voices.identify_vector(p, top=0).name for n in rows if (p := probes[n])]
            if speaker in voices:
                known += [(name == speaker, name not in (speaker, None)) for name in names]
            else:
                impostors += [name is not None for name in names]
    right, wrong = np.mean(known, axis=0)
    return [f"{right:.1%}", f"{wrong:.2%}", f"{np.mean(impostors):.2%}"]


def calls(
    verifier: vd.Verifier, corpus: Corpus, fits: list[Fold], clean: Prints, phone: Channel
) -> list[Row]:
    """Two people take turns for up to a minute, with clips that they were not enrolled from."""
    diarizer, random = vd.Diarizer(verifier.extractor.encoder), np.random.default_rng(0)
    counts, totals = Counter[str](), Counter[str]()

    def through(rows: Ints | list[int], seconds: int) -> vd.Clip:
        samples = np.concatenate([corpus.clips[row] for row in rows])[: seconds * SAMPLE_RATE]
        return vd.Clip(phone(samples, random), sample_rate=SAMPLE_RATE)

    def count(title: str, outcome: bool) -> None:
        counts[title] += outcome
        totals[title] += 1

    # The first and the last fold hold everybody once.
    for voices, left in galleries(verifier, corpus, [fits[0], fits[-1]], clean, 1):
        # Those with the most speech are paired, so that as many calls as possible last a minute.
        lengths = {n: sum(len(corpus.clips[row]) for row in rows) for n, rows in left.items()}
        people = sorted(filter(lengths.get, lengths), key=lambda name: -lengths[name])
        for pair in zip(people[::2], people[1::2], strict=False):
            turns = itertools.chain(*itertools.zip_longest(*(left[name] for name in pair)))
            call = through([row for row in turns if row is not None], 60)
            labels = vd.name_speakers(diarizer.diarize(call), voices).speakers.keys()
            seconds = sum(lengths[name] for name in pair) / SAMPLE_RATE
            kind = "call of 50 to 60 s" if seconds >= 50 else "shorter call"
            for name in filter(voices.__contains__, pair):
                count(f"Enrolled people named in a {kind}", name in labels)
            count("Calls with a wrong name", any(n in voices and n not in pair for n in labels))
            count("Calls found to be a blend", verifier.voiceprint(call).several_speakers)
    for speaker in np.unique(corpus.speakers):
        own = corpus.speakers == speaker
        longest = own & (corpus.sessions == np.bincount(corpus.sessions[own]).argmax())
        for title, rows in ("one session", longest), ("several sessions, joined", own):
            alone = verifier.voiceprint(through(np.flatnonzero(rows), 25))
            count(f"One person taken for a blend: {title}", alone.several_speakers)
    return [[title, f"{counts[title]} of {total}"] for title, total in totals.items()]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("channels", type=Path)
    parser.add_argument("--precision", default="exact")
    add_write_option(parser)
    args = parser.parse_args()
    warnings.simplefilter("ignore", vd.VoiceDetectWarning)
    verifier = vd.Verifier(args.model, threads=args.threads, precision=args.precision)
    corpus = Corpus.read(args.data)
    channels: dict[str, Channel] = runpy.run_path(args.channels)["CHANNELS"]
    excerpts, identity = corpus.excerpts(verifier, args.cache), verifier.extractor.origin.identity
    prints = {
        name: cached(args.cache, f"{identity} {name}", partial(embed, verifier, corpus, channel))
        for name, channel in channels.items()
    }
    fits = folds(verifier, excerpts)

    def row(name: str, figures: list[float], left_out: str = "-") -> Row:
        return [name, f"{figures[0]:.3%}", left_out, *(f"{share:.1%}" for share in figures[1:])]

    def without_kind(name: str) -> str:
        if name not in KINDS:
            return "-"
        banned = [n for n, each in enumerate(corpus.channels) if KINDS[name] & each.steps.keys()]
        others = folds(verifier, excerpts[~np.isin(excerpts.channels, banned)])
        return f"{rates(*judged(corpus, others, prints[name], prints[name]))[0]:.3%}"

    trials = {name: judged(corpus, fits, each, each) for name, each in prints.items()}
    measured = {name: rates(*each) for name, each in trials.items()}
    rows = [row(name, figures, without_kind(name)) for name, figures in measured.items()]
    rows.append(row("all of these", np.mean(list(measured.values()), axis=0).tolist()))
    trials["clean against phone"] = judged(corpus, fits, prints["clean"], prints["phone"])
    for name, seconds in itertools.product(["clean", "phone"], [3, 1.6]):
        make = partial(embed, verifier, corpus, channels[name], seconds)
        short = cached(args.cache, f"{identity} {name} {seconds} s", make)
        trials[f"{name}, 1 to {seconds} s"] = judged(corpus, fits, short, short)
    rows += [row(name, rates(*each)) for name, each in trials.items() if name not in prints]
    VERIFICATION.report(rows, write=args.write)
    RELIABILITY.report(([k, *reliability(*each)] for k, each in trials.items()), write=args.write)
    facts = ([name, *clip_facts(verifier, corpus, name, each)] for name, each in prints.items())
    CLIP_FACTS.report(facts, write=args.write)

    cases = {name: (name, name) for name in prints} | {"phone, enrolled clean": ("clean", "phone")}
    IDENTIFICATION.report(
        (
            [
                title,
                *naming(galleries(verifier, corpus, fits, prints[enrolled], DRAWS), prints[probed]),
            ]
            for title, (enrolled, probed) in cases.items()
        ),
        write=args.write,
    )
    CALLS.report(
        calls(verifier, corpus, fits, prints["clean"], channels["phone"]), write=args.write
    )


if __name__ == "__main__":
    main()
