"""Benchmarks. Each `bench*` module is a script, and the others are their parts."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
