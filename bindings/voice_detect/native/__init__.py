"""The binding to the C library: samples in, tensors out."""

from .network import Network, Precision
from .threads import default_threads

__all__ = ["Network", "Precision", "default_threads"]
