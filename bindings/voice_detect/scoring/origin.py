"""Which model a vector came from. Vectors of different models are never compared."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from voice_detect.errors import ModelError
from voice_detect.networks.embeddings import Embeddings

if TYPE_CHECKING:
    from voice_detect.networks.model import Model


@dataclass(frozen=True)
class Origin:
    """A model's catalog name (else its file's name), and the hash of its weights and front end."""

    name: str
    identity: str

    @staticmethod
    def of(model: "Model") -> "Origin":
        name = model.entry.name if model.entry else Path(model.name).stem + ".gguf"
        return Origin(name, model.network.identity)

    @staticmethod
    def recorded_in(vectors: Embeddings) -> "Origin":
        return Origin(vectors.model, vectors.identity) if vectors.identity else UNKNOWN

    def require(self, other: "Origin", owner: str) -> None:
        """Refuse vectors from `other`; `owner` is the file or object that was made with `self`."""
        if other.identity != self.identity:
            used = "another model of that name" if other.name == self.name else other.name
            raise ModelError(
                f"{owner}: made with {self.name}, not {used}; "
                "vectors of different models cannot be compared"
            )


UNKNOWN = Origin("an unknown model", "")  # of vectors that came without a record of their model
