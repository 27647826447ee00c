"""Write the cffi binding from the header: write_ffi.py HEADER OUTPUT.

Parsing the header here, and not at import, saves every process some 60 ms.
"""

import sys
from pathlib import Path

import cffi

header, output = sys.argv[1:]
text = Path(header).read_text(encoding="utf-8")
declarations = text[text.index("/* declarations: begin") : text.index("/* declarations: end")]
ffi = cffi.FFI()
ffi.cdef(declarations.replace("VD_API ", ""))
ffi.set_source("voice_detect.native._ffi", None)
ffi.emit_python_code(output)
