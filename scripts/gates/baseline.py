"""A baseline: clips, and what the publisher's code made of them, in one GGUF file."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import gguf
import numpy as np

from gates.clips import Array, Clip

VERSION = 1
SUFFIX = ".baseline.gguf"


@dataclass(frozen=True)
class Origin:
    model: str
    weights: str  # publisher's, seeded or own
    code: str
    checkpoint_sha256: str
    # The stages taken from a float64 run, with the float32 run's largest distance from it.
    float64: dict[str, float]


@dataclass(frozen=True)
class Case:
    clip: Clip
    samples: Array
    stages: dict[str, Array]


@dataclass(frozen=True)
class Baseline:
    origin: Origin
    cases: list[Case]

    def write(self, path: Path) -> None:
        partial = path.with_suffix(".partial")
        writer = gguf.GGUFWriter(partial, "baseline")
        writer.add_uint32("baseline.version", VERSION)
        writer.add_string("baseline.origin", json.dumps(asdict(self.origin)))
        writer.add_array("baseline.clips", [case.clip.name for case in self.cases])
        writer.add_array("baseline.stages", list(self.cases[0].stages))
        for index, case in enumerate(self.cases):
            for name, values in {"samples": case.samples, **case.stages}.items():
                writer.add_tensor(_tensor_name(index, name), np.ascontiguousarray(values))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        partial.replace(path)

    @classmethod
    def read(cls, path: Path) -> Self:
        reader = gguf.GGUFReader(path)
        fields = {name: field.contents() for name, field in reader.fields.items()}
        if fields.get("baseline.version") != VERSION:
            raise ValueError(f"{path}: not a version {VERSION} baseline; run gen_baseline.py")
        tensors = {tensor.name: np.asarray(tensor.data, np.float32) for tensor in reader.tensors}
        cases = [
            Case(
                Clip.named(name),
                tensors[_tensor_name(index, "samples")],
                {stage: tensors[_tensor_name(index, stage)] for stage in fields["baseline.stages"]},
            )
            for index, name in enumerate(fields["baseline.clips"])
        ]
        return cls(Origin(**json.loads(fields["baseline.origin"])), cases)


def _tensor_name(index: int, name: str) -> str:
    """The first clip is the first recording, and its names are those of that recording's dump."""
    return f"{index}.{name}" if index else name
