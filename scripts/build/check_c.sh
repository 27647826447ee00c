#!/usr/bin/env bash
# Build the C library with warnings as errors, and run its tests in one of these ways:
#
#   native     plainly, with ggml tuned to this CPU; leaves build/libvoice_detect_native.so
#   sanitize   under AddressSanitizer and UndefinedBehaviorSanitizer
#   threads    under ThreadSanitizer
#   qemu       as an AVX2 CPU, as one without AVX, and on aarch64 with and without dot products
#              (Debian: qemu-user g++-aarch64-linux-gnu)
#   cuda       for an H100, and run on a stand-in for CUDA's runtime: needs nvcc, but no GPU
#
# It needs CMake, Ninja, and what scripts/test.sh leaves in build/.
set -euo pipefail
cd "$(dirname "$0")/../.."
export VOICE_DETECT_MODELS=${VOICE_DETECT_MODELS:-$PWD/build/models}
python=${PYTHON:-build/venv/bin/python}

build() {
    local folder=$1
    shift
    cmake -S . -B "$folder" -G Ninja -DVD_TESTS=ON -DVD_WERROR=ON "$@" > /dev/null
    cmake --build "$folder"
}

tested_with() { # one folder serves every sanitizer, as ggml is built without them
    build build/c -DGGML_NATIVE=ON -DVD_SANITIZE="$1"
    ctest --test-dir build/c --parallel 2 --output-on-failure
}

emulated() { # FOLDER EMULATOR...: the kernel tests, and a real embedding against this CPU's
    local programs=$1/tests/c
    shift
    echo "== $*"
    "$@" "$programs/test_kernels" 4 | tail -n 28
    "$python" tests/c/check_embed.py "$@" "$programs/embed"
}

for way in "${@:?usage: check_c.sh native|sanitize|threads|qemu|cuda...}"; do
    case $way in
    native)
        tested_with ""
        "$python" tests/c/check_dispatch.py build/c/tests/c/test_kernels
        cp build/c/libvoice_detect.so build/libvoice_detect_native.so
        ;;
    sanitize) tested_with address,undefined ;;
    threads) tested_with thread ;;
    qemu)
        build build/x86_64
        build build/aarch64 -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
            -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++
        emulated build/x86_64 qemu-x86_64 -cpu Haswell,check=off
        emulated build/x86_64 qemu-x86_64 -cpu qemu64
        emulated build/aarch64 qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu neoverse-n1
        emulated build/aarch64 qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a72
        ;;
    cuda)
        major=$(nvcc --version | sed -n 's/.*release \([0-9]*\).*/\1/p')
        [ -d build/cublas ] ||
            "$python" -m pip install --quiet --no-deps --target build/cublas "nvidia-cublas==$major.*"
        build build/cuda -DVD_GPU=cuda -DCMAKE_CUDA_ARCHITECTURES=90 \
            -DVD_CUBLAS="$PWD/build/cublas/nvidia/cu$major"
        VOICE_DETECT_LIBRARY=$PWD/build/cuda/libvoice_detect.so "$python" -m pytest -q tests/cuda
        ;;
    *) echo "check_c.sh: '$way' is not a way to check" >&2 && exit 2 ;;
    esac
done
