#!/usr/bin/env bash
# Install the package into build/venv, get the real weights into build/models, and run the tests.
# Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

export VOICE_DETECT_MODELS=$PWD/build/models
export PATH=$PWD/build/venv/bin:$PATH
[ -x build/venv/bin/python ] || "${PYTHON:-python3}" -m venv build/venv

rm -rf build/dist
python -m pip wheel --quiet --no-deps --wheel-dir build/dist --config-settings build-dir=build/wheel .
wheel=$(echo build/dist/*.whl)
python -m pip install --quiet --no-deps --force-reinstall "$wheel"
python -m pip install --quiet "$wheel[test]"
python scripts/build/fetch_test_models.py
python -m pytest "$@"
