# The build writes _ffi.py from voice_detect.h.
from typing import Any

ffi: Any
