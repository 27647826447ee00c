"""Speaker embedding, verification, identification and diarization on ggml.

The public names stand in __init__.pyi. Each is imported at its first use, for a quick start.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
