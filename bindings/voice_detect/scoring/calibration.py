"""A threshold and a probability scale fitted on the user's own data, and their JSON file."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self

from voice_detect.errors import InputError
from voice_detect.files import StrPath, atomic_write, parse_json, read_text
from voice_detect.scoring.logistic import Logistic
from voice_detect.scoring.origin import Origin
from voice_detect.scoring.scorer import Scorer
from voice_detect.scoring.thresholds import Impostors

FORMAT_VERSION = 1
_HUGE = 1e100  # beyond any score, yet far from overflow


@dataclass(frozen=True)
class Calibration:
    """It holds for the model `origin` and the scoring `method` that it was fitted with."""

    origin: Origin
    method: str
    threshold: float
    logistic: Logistic
    impostors: Impostors
    label: str = "the calibration"

    def require(self, origin: Origin, scorer: Scorer) -> None:
        self.origin.require(origin, self.label)
        if scorer.method != self.method:
            raise InputError(
                f"{self.label}: fitted on other scores ({self.method}) than these "
                f"({scorer.method}); give the same --cohort and --plda as to calibrate"
            )

    def save(self, path: StrPath) -> None:
        content = {
            "calibration_version": FORMAT_VERSION,
            "model": self.origin.name,
            "identity": self.origin.identity,
            "method": self.method,
            "threshold": self.threshold,
            "logistic": asdict(self.logistic),
            "impostors": asdict(self.impostors),
        }
        with atomic_write(path) as file:
            file.write(json.dumps(content, indent=2).encode() + b"\n")

    @classmethod
    def load(cls, path: StrPath) -> Self:
        text = read_text(path)
        try:
            content = parse_json(text)
        except InputError as error:
            raise InputError(f"{path}: not a calibration file: {error}") from None

        def field(kind: type, *keys: str) -> Any:
            value = content
            for key in keys:
                value = value.get(key) if isinstance(value, dict) else None
            if kind is float and type(value) is int and abs(value) < _HUGE:
                value = float(value)
            if type(value) is not kind or (isinstance(value, float) and not abs(value) < _HUGE):
                raise InputError(f"{path}: not a calibration file: no valid {'.'.join(keys)}")
            return value

        if (version := field(int, "calibration_version")) != FORMAT_VERSION:
            raise InputError(f"{path}: format version {version}; only {FORMAT_VERSION} is known")
        return cls(
            Origin(field(str, "model"), field(str, "identity")),
            field(str, "method"),
            field(float, "threshold"),
            Logistic(field(float, "logistic", "slope"), field(float, "logistic", "offset")),
            Impostors(field(float, "impostors", "mean"), field(float, "impostors", "deviation")),
            str(path),
        )
