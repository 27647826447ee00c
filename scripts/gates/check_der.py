"""Compares our diarization error rate with pyannote.metrics, on seeded random labellings, and
checks that pyannote's loader reads the RTTM that we write.

Needs the reference environment. With --write, stores pyannote's answers for the tests.
"""

import argparse
import json
import random
import tempfile
import warnings
from pathlib import Path
from typing import Any

from pyannote.core import Annotation, Segment, Timeline
from pyannote.database.util import load_rttm
from pyannote.metrics.diarization import DiarizationErrorRate, JaccardErrorRate

from voice_detect.evaluation.der import score_turns
from voice_detect.formats.render import save
from voice_detect.results import Diarization, Turn

Rows = list[tuple[float, float, str]]

JACCARD = "jaccard_errors"
PARTS = {
    "der": "diarization error rate",
    "speech": "total",
    "missed": "missed detection",
    "false_alarm": "false alarm",
    "confusion": "confusion",
    "reference_speakers": "speaker count",
    JACCARD: "speaker error",
}
TOLERANCE = 1e-4  # seconds; for the DER, 0.01 percentage points
# Each name, and the RTTM field that must come back. pandas would drop "NA" and choke on the quote.
NAMES = {"my call": "my_call", "会議 é": "会議_é", "007": "007", "NA": "NA_", '"#1': "_#1"}


def random_rows(rng: random.Random) -> Rows:
    """Turns that may overlap, also those of one speaker."""
    speakers = "abcde"[: rng.randint(1, 5)]
    starts = (round(rng.uniform(0, 40), 3) for _ in range(rng.randint(0, 12)))
    return [(s, round(s + rng.uniform(0.05, 6), 3), rng.choice(speakers)) for s in starts]


def annotation(rows: Rows) -> Annotation:
    labelled = Annotation()
    for track, (start, end, speaker) in enumerate(rows):
        labelled[Segment(start, end), track] = speaker
    return labelled


def random_case(rng: random.Random) -> dict[str, Any]:
    reference, hypothesis = random_rows(rng), random_rows(rng)
    uem = rng.choice([None, [(3.0, 30.0)], [(0.0, 11.5), (9.0, 20.0), (31.25, 50.0)]])
    options = {"collar": rng.choice([0, 0.25, 0.5]), "skip_overlap": rng.random() < 0.3}
    sides = annotation(reference), annotation(hypothesis)
    scored = uem and Timeline([Segment(*span) for span in uem])
    parts = DiarizationErrorRate(**options)(*sides, uem=scored, detailed=True)
    parts |= JaccardErrorRate(**options).compute_components(*sides, uem=scored)
    return {
        "reference": reference,
        "hypothesis": hypothesis,
        "options": {**options, "uem": uem},
        "expected": {ours: round(parts[theirs], 6) for ours, theirs in PARTS.items()},
    }


def difference(case: dict[str, Any], parts: set[str]) -> float:
    sides = ([Turn(*row) for row in case[side]] for side in ("reference", "hypothesis"))
    ours = score_turns(*sides, **case["options"]).to_dict()
    return float(max(abs(ours[part] - case["expected"][part]) for part in parts))


def loads_back(name: str, field: str) -> bool:
    turns = Turn(0.031, 2.5, name), Turn(2.0, 3601.007, "SPEAKER_01")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a.rttm"
        save(Diarization(turns, turns, {}, 3602.0, file=f"{name}.wav"), path)
        loaded = {
            uri: [(round(s.start, 3), round(s.end, 3), who) for s, _, who in a.itertracks(True)]
            for uri, a in load_rttm(path).items()
        }
    return loaded == {field: [(0.031, 2.5, field), (2.0, 3601.007, "SPEAKER_01")]}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--write", type=Path, metavar="FILE")
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "'uem' was approximated")
    cases = [random_case(random.Random(seed)) for seed in range(args.cases)]
    if args.write:
        args.write.write_text("".join(json.dumps(case) + "\n" for case in cases))
    differences = [difference(case, PARTS.keys() - {JACCARD}) for case in cases]
    failed = [seed for seed, value in enumerate(differences) if value > TOLERANCE]
    print(f"{len(cases)} cases, worst difference {max(differences):.1e}, failed seeds: {failed}")
    # Two pairings of speakers can tie. They then have one DER, but not one JER.
    other = sum(difference(case, {JACCARD}) > TOLERANCE for case in cases)
    print(f"the JER differs in {other} cases; ties may explain 2%")
    misread = [name for name, field in NAMES.items() if not loads_back(name, field)]
    print(f"{len(NAMES)} RTTM files through pyannote's loader, misread: {misread}")
    return 1 if failed or misread or other > 0.02 * len(cases) else 0


if __name__ == "__main__":
    raise SystemExit(main())
