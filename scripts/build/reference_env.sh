#!/usr/bin/env bash
# Build the environment that the parity gates and the benchmark run in, apart from the product's.
#
#     scripts/build/reference_env.sh FOLDER && FOLDER/bin/pip install .
#
# Safe to run again. Nothing here uses a GPU: torch comes through pip's own settings, so an index
# or a wheel folder named there that has its CPU build saves several gigabytes.
set -euo pipefail

folder=${1:?usage: reference_env.sh FOLDER}
here=$(cd "$(dirname "$0")" && pwd)
requirements=$here/reference_requirements.txt
python=$folder/bin/python

[ -x "$python" ] || "${PYTHON:-python3}" -m venv "$folder"
"$python" -m pip install --quiet --no-compile uv "$(grep '^torch==' "$requirements")"

install() { "$python" -m uv pip install --quiet --python "$python" "$@"; }
install -r "$requirements" -r "$here/../../pyproject.toml"
# 3D-Speaker's networks; its training dependencies are not needed.
install --no-deps speakerlab==0.0.6

# torchaudio's compiled parts need CUDA to load. The filterbank that we use is plain Python.
find "$folder" -path '*/torchaudio/lib/*.so' -delete
# OpenVINO reports usage through this package, and works without it.
"$python" -m uv pip uninstall --quiet --python "$python" openvino-telemetry
