#!/usr/bin/env bash
# Install the package into build/venv, get the real weights into build/models, and run the tests.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

export VOICE_DETECT_MODELS=$PWD/build/models
export PATH=$PWD/build/venv/bin:$PATH
[ -x build/venv/bin/python ] || "${PYTHON:-python3}" -m venv build/venv

python -m pip install --quiet ".[test]" --config-settings build-dir=build/wheel
python scripts/fetch_test_models.py
python -m pytest "$@"
