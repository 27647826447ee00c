"""Measures `split`, `cluster` and `cluster --check`.

DATA holds conversations/ and meetings/ (audio with RTTM), and speakers/ and commonvoice/ (a folder
of clips for each person).
"""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

import voice_detect as vd
from accuracy import make_mixes
from markdown_tables import Row, Table, add_write_option, duration

SPLIT = Table("split", "Recordings | Clips | Pure | Speech kept | Median length", keys=1)
CLUSTER = Table("cluster", "Clips | From | People | Groups | Precision | Recall")
CHECK = Table(
    "cluster-check",
    "Clips | Moved clips found | With their folder | Strangers found | False alarms"
    " | Halved folders found | Folders wrongly joined",
)
SCALE = Table("cluster-scale", "Vectors | People | CPU time | Memory | Precision | Recall")

CORPORA = "speakers", "commonvoice"
RATE, IMPURE = 1000, 0.1  # ticks a second; seconds of another voice
PLANTINGS, MOVED, HALVED, STRANGERS = 20, 0.05, 2, 3


def write_mixes(data: Path, folder: Path) -> Path:
    """The set on which the margins of `speakers/clips.py` were chosen."""
    folder.mkdir()
    for n in range(30):
        recipe = make_mixes.Recipe(
            [2, 3, 4, 6, 8][n % 5], 130, (1, 14), (-1, 1.3), [0, 0.02, 0.05][n % 3], room=n % 2 > 0
        )
        people = data / CORPORA[n % 8 in (3, 4, 7)]
        make_mixes.write(folder / f"mix_{n}", *make_mixes.make(recipe, people, [777, n]))
    return folder


def split_row(title: str, folder: Path) -> Row:
    with tempfile.TemporaryDirectory() as output:
        clips = vd.split(folder, output)
    pure = kept = speech = 0
    for name, turns in vd.read_rttm(folder).items():
        people = sorted({turn.speaker for turn in turns})
        talk = np.zeros((len(people), round(max(turn.end for turn in turns) * RATE)), bool)
        for turn in turns:
            talk[people.index(turn.speaker), round(turn.start * RATE) : round(turn.end * RATE)] = 1
        speech += talk.any(axis=0).sum()
        for clip in (clip for clip in clips if Path(clip.file).stem == name):
            heard = talk[:, round(clip.start * RATE) : round(clip.end * RATE)]
            main = heard.sum(axis=1).argmax()
            pure += np.delete(heard, main, axis=0).any(axis=0).sum() <= IMPURE * RATE
            kept += heard[main].sum()
    median = np.median([clip.end - clip.start for clip in clips])
    shares = f"{pure / len(clips):.1%}", f"{kept / speech:.1%}"
    return title, str(len(clips)), *shares, f"{median:.1f} s"


def pairwise(found: Sequence[object], true: Sequence[object]) -> list[str]:
    """Precision and recall over the pairs of clips that share a label."""
    both, *each = (
        sum(n * (n - 1) for n in Counter(labels).values())
        for labels in (zip(found, true, strict=True), found, true)
    )
    return [f"{both / pairs:.3f}" for pairs in each]


def cluster_row(name: str, source: str, clips: Path | vd.Embeddings) -> Row:
    labels = vd.cluster(clips)
    found, true = [x.speaker for x in labels], [Path(x.file).parent.name for x in labels]
    return f"`{name}`", source, str(len(set(true))), str(len(set(found))), *pairwise(found, true)


def check_row(name: str, vectors: vd.Embeddings) -> Row:
    """Moves clips to other folders, halves some folders, and plants one clip of some people."""
    true = [Path(file).parent.name for file in vectors.files]
    people, tally = sorted(set(true)), Counter[str]()
    for seed in range(PLANTINGS):
        rng = np.random.default_rng(seed)
        halved, gone, hosts = np.split(rng.permutation(people), [HALVED, HALVED + STRANGERS])
        planted: dict[int, str] = {}
        for row, person in enumerate(true):
            if person in halved:
                planted[row] = person + "+" * (row % 2)
            elif person in hosts and rng.random() > MOVED:
                planted[row] = person
            elif person in hosts or row == true.index(person):
                planted[row] = rng.choice(hosts[hosts != person])
        files = [f"{folder}/{row}" for row, folder in planted.items()]
        found = vd.check_labels(replace(vectors, files=files, vectors=vectors[list(planted)]))
        fits = {int(Path(clip.file).name): clip.fits for clip in found.misfits}
        for row, folder in planted.items():
            kind = "stranger" if true[row] in gone else "moved"
            kind = "right" if folder.strip("+") == true[row] else kind
            tally.update({kind: 1, f"{kind} found": row in fits})
            tally["placed"] += kind == "moved" and fits.get(row) == true[row]
        tally["halved"] += sum([x, x + "+"] in found.same_person for x in halved)
        tally["joined"] += sum(len({x.strip("+") for x in xs}) - 1 for xs in found.same_person)
    shares = [("moved found", "moved"), ("placed", "moved"), ("stranger found", "stranger")]
    return (
        f"`{name}`",
        *(f"{tally[a]} of {tally[b]}" for a, b in shares),
        f"{tally['right found'] / tally['right']:.2%}",
        f"{tally['halved']} of {HALVED * PLANTINGS}",
        f"{tally['joined'] / PLANTINGS:.1f} a run",
    )


def scale_rows(real: Sequence[vd.Embeddings], folder: Path) -> Iterator[Row]:
    """Gaussian voices and clips, with the real ones' covariances, shrunk to full rank."""
    vectors = np.vstack([each.vectors for each in real])
    true = np.array([str(Path(file).parent) for each in real for file in each.files])
    voices = np.array([vectors[true == person].mean(axis=0) for person in true])
    rng, count = np.random.default_rng(0), 100_000

    def draw(like: np.ndarray, n: int) -> np.ndarray:
        spread = np.cov(like.T)
        spread = 0.8 * spread + 0.2 * np.diag(spread).mean() * np.eye(len(spread))
        return rng.multivariate_normal(like.mean(axis=0), spread, n).astype(np.float32)

    for people in 100, 5000, 25_000:
        who = np.arange(count) % people
        made = draw(voices, people)[who] + draw(vectors - voices, count)
        replace(real[0], files=list(map(str, range(count))), vectors=made).save(folder / "v.npz")
        command = [sys.executable, "-m", "voice_detect.cli", "cluster", str(folder / "v.npz")]
        with (folder / "labels").open("w") as output:
            usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)[2]
        costs = duration(usage.ru_utime + usage.ru_stime), f"{usage.ru_maxrss / 1e6:.2f} GB"
        found = (folder / "labels").read_text().split()[1::3]
        yield f"{count:,}", f"{people:,}", *costs, *pairwise(found, who.tolist())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", choices=["split", "cluster", "scale"])
    add_write_option(parser)
    args = parser.parse_args()
    warnings.simplefilter("ignore", vd.VoiceDetectWarning)
    with tempfile.TemporaryDirectory() as temporary:
        if args.only in (None, "split"):
            sets = {f"`{name}`": args.data / name for name in ("conversations", "meetings")}
            sets["mixes, which chose the margins"] = write_mixes(args.data, Path(temporary, "mix"))
            SPLIT.report((split_row(*each) for each in sets.items()), write=args.write)
        if args.only == "split":
            return
        encoder = vd.Encoder(precision="fast")
        real = {name: encoder.embed_many(args.data / name) for name in CORPORA}
        if args.only in (None, "cluster"):
            rows = [cluster_row(name, "audio", args.data / name) for name in CORPORA]
            rows += [cluster_row(name, "`embed`", real[name]) for name in CORPORA]
            CLUSTER.report(rows, write=args.write)
            CHECK.report((check_row(*each) for each in real.items()), write=args.write)
        if args.only in (None, "scale"):
            SCALE.report(scale_rows(list(real.values()), Path(temporary)), write=args.write)


if __name__ == "__main__":
    main()
