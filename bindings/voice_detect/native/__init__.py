"""The binding to the C library: samples in, tensors out."""

from .library import Precision
from .network import Network
from .threads import default_threads, serial_blas

__all__ = ["Network", "Precision", "default_threads", "serial_blas"]
