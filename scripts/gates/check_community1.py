"""Holds our community-1 pipeline against pyannote.audio's own, with the same weights.

    python scripts gates.check_community1 SEGMENTATION ENCODER PLDA AUDIO

SEGMENTATION and ENCODER are checkpoints in pyannote's layout, and PLDA is the folder with its two
.npz files. Runs in the reference environment. Exits 1 if a gate fails; the speed is only reported.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from gates import references  # noqa: F401  (turns pyannote's usage reports off)

# isort: split
import numpy as np
import torch
from pyannote.audio import Model
from pyannote.audio.core.plda import PLDA
from pyannote.audio.pipelines import SpeakerDiarization
from pyannote.audio.utils.vbx import cluster_vbx
from pyannote.core import SlidingWindow, SlidingWindowFeature
from scipy.linalg import null_space

import voice_detect as vd
from markdown_tables import Row, Table, add_write_option
from voice_detect.arrays import Float64, Samples
from voice_detect.audio import SAMPLE_RATE, load
from voice_detect.convert import convert
from voice_detect.diarization.community import find_centroids, vbx
from voice_detect.evaluation.der import score_turns
from voice_detect.results import SpeakerCount
from voice_detect.scoring.plda import PYANNOTE_FILES, Plda
from voice_detect.scoring.vectors import normalize

TABLE = Table("community-1", "Check | Result")
Gate = tuple[str, float, float]  # what, the measured difference, the most allowed
HINTS: list[dict[str, int]] = [{}, {"speakers": 3}, {"min_speakers": 4}, {"max_speakers": 1}]


def their_pipeline(args: argparse.Namespace) -> Any:
    pipeline = SpeakerDiarization(
        segmentation=Model.from_pretrained(args.segmentation),
        embedding=Model.from_pretrained(args.encoder),
        plda=PLDA(*(args.plda / name for name in PYANNOTE_FILES)),
        embedding_exclude_overlap=True,
        segmentation_batch_size=32,
        embedding_batch_size=1,  # on a CPU, quicker than the published 32
    )
    clustering = {"threshold": 0.6, "Fa": 0.07, "Fb": 0.8}
    pipeline.instantiate({"clustering": clustering, "segmentation": {"min_duration_off": 0.0}})
    pipeline.training = True  # keeps the networks' outputs from one count to the next
    return pipeline


def draw(plda: Plda, sizes: list[int], rng: np.random.Generator) -> Float64:
    """Raw vectors of speakers drawn from the PLDA, mapped back through its transform."""
    (lda, lda_offset), (whiten, offset) = plda.steps

    def sample(spread: Float64) -> Float64:
        speakers = np.repeat(rng.standard_normal((len(sizes), len(spread))) * spread, sizes, axis=0)
        return speakers + rng.standard_normal(speakers.shape)

    projected = normalize((sample(np.sqrt(plda.psi)) - offset) @ np.linalg.inv(whiten))
    seen = (projected - lda_offset) @ np.linalg.pinv(lda)
    # The directions that the LDA drops make up the unit length; the linkage sees them too.
    dropped = null_space(lda.T)
    unseen = normalize(sample(np.full(dropped.shape[1], 2.5)) @ dropped.T)
    raw: Float64 = plda.centre + 3 * (seen + unseen * np.sqrt(1 - np.vecdot(seen, seen))[:, None])
    return raw


def clustering_gates(pipeline: Any, plda: Plda) -> Iterator[Gate]:
    rng = np.random.default_rng(0)
    for sizes in ([90], [60, 45, 15], [80, 40, 30, 30, 20, 10, 6]):
        raw = draw(plda, sizes, rng)
        start = np.repeat(np.arange(len(sizes)), sizes) * 3 + rng.integers(3, size=len(raw))
        start = np.unique(start, return_inverse=True)[1]
        theirs = pipeline.clustering.plda
        expected, _ = cluster_vbx(start, theirs(raw), theirs.phi, Fa=0.07, Fb=0.8, maxIters=20)
        shares, weights = vbx(plda.transform(raw), plda.psi, start)
        what = f"VBx, {len(sizes)} drawn speakers, {np.sum(weights > 1e-7)} kept: shares"
        yield what, np.abs(shares - expected).max(), 1e-6

        alone = SlidingWindowFeature(np.ones((len(raw), 589, 1)), SlidingWindow(10, 1))
        for wanted in (None, len(sizes) + 2):
            *_, expected = pipeline.clustering(raw[:, None], alone, num_clusters=wanted)
            found, _ = find_centroids(raw, plda, SpeakerCount.from_hints(wanted, None, None))
            worst = np.abs(found - expected).max() if found.shape == expected.shape else np.inf
            yield f"  centroids, count {wanted or 'free'}", worst, 1e-6


def pipeline_gates(
    pipeline: Any, plda: Plda, samples: Samples, args: argparse.Namespace
) -> tuple[list[Gate], list[Row]]:
    """The gates on the turns, and our lead in speed at each precision."""
    gates, leads = list[Gate](), list[Row]()
    file = {"waveform": torch.from_numpy(samples)[None], "sample_rate": SAMPLE_RATE, "uri": "check"}
    started = time.perf_counter()
    pipeline.apply(file)
    their_seconds = time.perf_counter() - started
    with tempfile.TemporaryDirectory() as folder:
        segmentation, encoder = Path(folder, "segmentation.gguf"), Path(folder, "encoder.gguf")
        convert(args.segmentation, segmentation)
        convert(args.encoder, encoder)
        for precision in ("exact", "fast"):
            diarizer = vd.Diarizer(
                encoder,
                segmentation=segmentation,
                pipeline="community-1",
                plda=replace(plda, pyannote=False),  # or it refuses seeded weights
                threads=args.threads,
                precision=precision,
            )
            started = time.perf_counter()
            result = diarizer.diarize(samples, sample_rate=SAMPLE_RATE)
            seconds = time.perf_counter() - started
            leads.append([f"Lead in speed at `{precision}`", f"{their_seconds / seconds:.1f}x"])
            for hint in HINTS:
                named = {"num_speakers" if k == "speakers" else k: n for k, n in hint.items()}
                theirs, ours = pipeline.apply(file, **named), result.recluster(**hint)
                worst = max(
                    error_rate(theirs.speaker_diarization, ours.turns, ours.duration),
                    error_rate(theirs.exclusive_speaker_diarization, ours.exclusive, ours.duration),
                )
                what = f"{precision}, {hint or 'no count'}, {len(ours.speakers)} speakers: DER"
                gates.append((what, worst, 0.005))
    return gates, leads


def error_rate(annotation: Any, turns: tuple[vd.Turn, ...], duration: float) -> float:
    tracks = annotation.itertracks(yield_label=True)
    expected = [vd.Turn(segment.start, segment.end, label) for segment, _, label in tracks]
    if not expected:
        sys.exit("pyannote finds no speech in this audio, so there is nothing to compare")
    return score_turns(expected, turns, uem=[(0, duration)]).der


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("segmentation", "encoder", "plda", "audio"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--seconds", type=float, default=24.5, help="how much of the audio to use")
    parser.add_argument("--threads", type=int, default=1)
    add_write_option(parser)
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    pipeline, plda = their_pipeline(args), Plda.load(args.plda)
    samples = load(args.audio)[: round(args.seconds * SAMPLE_RATE)]
    clustering = list(clustering_gates(pipeline, plda))
    turns, leads = pipeline_gates(pipeline, plda, samples, args)
    for what, difference, most in clustering + turns:
        print(f"{what} {difference:.1e} {'ok' if difference <= most else 'FAIL'}")
    der, drift = (np.max([gate[1] for gate in gates]) for gates in (turns, clustering))
    rows: list[Row] = [
        ["Turns and exclusive turns, with no count and with three others", f"within {der:.2%} DER"],
        ["VBx and forced counts, on vectors drawn from the PLDA", f"within {drift:.0e}"],
    ]
    setup = f"`--threads {args.threads}`; pyannote.audio {version('pyannote.audio')}"
    TABLE.report(rows + leads, write=args.write, setup=setup)
    sys.exit(not all(difference <= most for _, difference, most in clustering + turns))


if __name__ == "__main__":
    main()
