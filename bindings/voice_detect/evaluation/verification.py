"""Error rates of one model, or of two side by side, on the user's trials."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Unpack

import numpy as np

from ..arguments import checked
from ..arrays import Float64, Mask
from ..audio.guard import check_outputs
from ..errors import InputError, Note, OutputError, warn
from ..files import StrPath, csv_text, write_text
from ..formats.tables import spreadsheet_text
from ..models.loader import split
from ..scoring.decision import DecisionPolicy, Scoring
from .det import det_svg
from .metrics import Comparison, Curve, DecisionRates, ErrorRates, OperatingPoint, compare
from .systems import DataOptions, Pipeline, ReadyVectors, System, Vectors, open_systems
from .trials import Trials

DRAWN_TRIALS = 100_000


class EvaluationOptions(DataOptions, Scoring, total=False):
    """The keywords of `evaluate_verification`."""


@dataclass(frozen=True, eq=False)
class ModelResult:
    model: str
    rates: ErrorRates
    at_threshold: OperatingPoint | None  # when a threshold or a calibration was given
    scores: Float64 = field(repr=False)  # one for each trial; NaN where it failed
    probabilities: Float64 | None = field(repr=False)  # with a calibration, or as `verify`
    curve: Curve = field(repr=False)
    pipeline: Pipeline  # clips embedded "whole", as "verify" does, or ready "vectors"
    decisions: DecisionRates | None  # of `verify` itself, if the clips were embedded its way


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A trial that failed under either model counts under neither."""

    models: tuple[ModelResult, ...]
    comparison: Comparison | None  # of two models
    failed_trials: int
    errors: dict[str, str] = field(repr=False)  # by the name of each clip that failed
    names: list[str] = field(repr=False)  # of the clips that `trials` index
    trials: Trials = field(repr=False)
    notes: tuple[Note, ...] = field(default=(), repr=False)

    @property
    def rates(self) -> ErrorRates:
        """Those of the first model."""
        return self.models[0].rates

    def save_det(self, path: StrPath) -> None:
        """Writes the DET plot as SVG."""
        require_svg(path)
        check_outputs([path], [])
        write_text(path, det_svg([(each.model, each.curve) for each in self.models]))

    def save_scores(self, path: StrPath) -> None:
        """Writes a row for every trial, failed ones too: CSV if named so, else tab-separated."""
        check_outputs([path], [])
        separator = "," if Path(path).suffix.lower() == ".csv" else "\t"
        cells = [spreadsheet_text(name) for name in self.names]
        left, right = self.trials.left.tolist(), self.trials.right.tolist()
        columns = {
            "enroll": [cells[clip] for clip in left],
            "test": [cells[clip] for clip in right],
            "label": np.where(self.trials.same, "target", "nontarget").tolist(),
        }
        for suffix, result in zip(("", "_2"), self.models, strict=False):
            for kind, values in ("score", result.scores), ("probability", result.probabilities):
                if values is not None:
                    columns[kind + suffix] = [repr(v) if v == v else "" for v in values.tolist()]
        if self.errors:
            errors = [spreadsheet_text(self.errors.get(name, "")) for name in self.names]
            columns["error"] = [errors[a] or errors[b] for a, b in zip(left, right, strict=True)]
        write_text(path, csv_text([columns, *zip(*columns.values(), strict=True)], separator))


@checked
def evaluate_verification(
    source: StrPath,
    *,
    trials: int = DRAWN_TRIALS,
    seed: int = 0,
    **options: Unpack[EvaluationOptions],
) -> Evaluation:
    """Scores a trial list, or up to `trials` balanced ones from a folder of `speaker/clip` files.

    Two models, or sets of vectors, are compared. Clips are embedded whole unless `speech` is set.
    """
    scoring, others = split(options, Scoring)
    data, systems = open_systems(source, others)
    if len(systems) > 2:
        raise InputError(f"two models can be compared at once, not {len(systems)}")
    if options.get("speech") and all(isinstance(system, ReadyVectors) for system in systems):
        raise InputError(f"{systems[0].label}: `speech=` needs audio, and these are ready vectors")
    chosen = data.trials(trials, seed)
    if not len(chosen):
        raise InputError(f"{source}: no speaker has two clips, so there is no target trial")
    policies = [DecisionPolicy(system.origin, system.entry, **scoring) for system in systems]

    needed = np.zeros(len(data.names), bool)
    needed[chosen.left] = needed[chosen.right] = True
    made = [system.vectors(data, needed) for system in systems]
    errors = {data.names[clip]: error for each in made for clip, error in each.errors.items()}
    scored = chosen.within(np.all([each.usable for each in made], axis=0))
    same, failed = chosen.same[scored], int(np.count_nonzero(~scored))
    if errors:
        message = (
            f"{source}: {failed} of {len(chosen)} trials failed, because {len(errors)} of the "
            f"clips did (first: {next(iter(errors.values()))})"
        )
        if same.all() or not same.any():
            raise InputError(message)
        warn(message)

    results = [_result(*each, chosen, scored) for each in zip(systems, policies, made, strict=True)]
    comparison = None
    if len(results) == 2:
        comparison = compare(results[0].scores[scored], results[1].scores[scored], same, seed=seed)
    notes = tuple(dict.fromkeys(note for each in made for note in each.notes))
    return Evaluation(tuple(results), comparison, failed, errors, data.names, chosen, notes)


def _result(
    system: System, policy: DecisionPolicy, vectors: Vectors, trials: Trials, scored: Mask
) -> ModelResult:
    verdicts, same = vectors.verdicts(policy, trials[scored]), trials.same[scored]
    curve, point = Curve(verdicts.scores, same), None
    if policy.given is not None:
        point = OperatingPoint.of(verdicts, same, policy.given)
    elif policy.calibration:
        point = OperatingPoint.of(verdicts, same, policy.calibration.flat_threshold)
    decides = system.pipeline == "verify" and np.isfinite(verdicts.thresholds).any()
    scores, chances = np.full((2, len(trials)), np.nan)
    scores[scored], chances[scored] = verdicts.scores, verdicts.probabilities
    known = (policy.calibration or decides) and not np.isnan(chances).all()
    decisions = DecisionRates.of(verdicts, same) if decides else None
    facts = scores, chances if known else None, curve, system.pipeline, decisions
    return ModelResult(system.label, curve.error_rates(), point, *facts)


def require_svg(path: StrPath) -> None:
    if Path(path).suffix.lower() not in (".svg", ""):
        raise OutputError(f"{path}: the DET plot is written as .svg")
