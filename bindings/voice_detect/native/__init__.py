"""The binding to the C library: samples in, tensors out."""

from .network import Network, Precision, Samples
from .threads import default_threads

__all__ = ["Network", "Precision", "Samples", "default_threads"]
