"""Which model a vector came from. Vectors of different models are never compared."""

from dataclasses import dataclass

from voice_detect.errors import ModelError


@dataclass(frozen=True)
class Origin:
    """A model's catalog name (else its file's name), and the hash of its weights and front end."""

    name: str
    identity: str

    def require(self, other: "Origin", owner: str) -> None:
        """Refuse vectors from `other`; `owner` is the file or object that was made with `self`."""
        if other.identity != self.identity:
            used = "another model of that name" if other.name == self.name else other.name
            raise ModelError(
                f"{owner}: made with the model {self.name}, not {used}; "
                "vectors of different models cannot be compared"
            )
