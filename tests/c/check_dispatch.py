"""check_dispatch.py COMMAND...: a build of test_kernels must use what Linux finds in the CPU."""

import re
import subprocess
import sys
from pathlib import Path

EXACT, FAST, INT8 = "012"

flags = set(Path("/proc/cpuinfo").read_text().split())
expected = {"portable": INT8}
if {"avx2", "fma"} <= flags:
    expected["avx2"] = INT8 if "avx_vnni" in flags else FAST
if {"avx512f", "avx512dq", "avx512bw", "avx512vl"} <= flags:
    expected["avx512"] = INT8 if "avx512_vnni" in flags else EXACT
if "asimd" in flags:
    expected["neon"] = INT8 if "asimddp" in flags else EXACT

report = subprocess.check_output([*sys.argv[1:], "1"], text=True)
found = dict(re.findall(r"^(\w+) .*, to precision (\d)", report, re.MULTILINE))
print(f"kernels, each with its lowest precision: {found}")
assert found == expected, f"this CPU has {expected}"
