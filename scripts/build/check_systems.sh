#!/usr/bin/env bash
# Cross-compile the library and its C tests, with warnings as errors, and run what Linux can run:
#
#   macos      for Intel and for Apple silicon; compiled and linked only
#   windows    for x86-64; under Wine, the C tests, and a real embedding against this system's
#   python     after `windows`: pytest on a Windows Python under Wine; needs micromamba.
#              Further arguments go to pytest.
#
# It needs Debian on x86-64, CMake, Ninja, and what scripts/test.sh leaves in build/. It installs
# Zig and Python into build/systems, and Wine from Debian if there is none.
set -euo pipefail
cd "$(dirname "$0")/../.."
export VOICE_DETECT_MODELS=${VOICE_DETECT_MODELS:-$PWD/build/models}
python=$(command -v "${PYTHON:-$PWD/build/venv/bin/python}")
root=$PWD/build/systems
windows=$root/x86_64-windows-gnu
mkdir -p "$root"

export PATH=$PATH:/usr/lib/wine WINEPREFIX=$root/wine WINEDEBUG=fixme-all LC_ALL=C.UTF-8
# No installers and no debugger. NumPy needs Microsoft's C runtime, which comes with Python.
export WINEDLLOVERRIDES="mscoree,mshtml,winedbg.exe=;ucrtbase=n,b"

build() { # TARGET
    echo "== $1"
    [ -d "$root/ziglang" ] || "$python" -m pip install --quiet --no-compile --target "$root" \
        "$(grep -o 'ziglang==[0-9.*]*' pyproject.toml)"
    cmake -S . -B "$root/$1" -G Ninja --toolchain cmake/zig.cmake -DZIG="$root/ziglang/zig" \
        -DZIG_TARGET="$1" -DPython_EXECUTABLE="$python" -DVD_TESTS=ON -DVD_WERROR=ON \
        -DCMAKE_CROSSCOMPILING_EMULATOR=wine64 > /dev/null
    cmake --build "$root/$1"
}

start_wine() {
    # Without the preloader, Linux now and then puts the heap at an address that Windows needs.
    if ! type -P wine64 wine64-preloader > /dev/null; then
        apt-get update -qq
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
            wine wine64 wine64-preloader > /dev/null
    fi
    # One server for all programs: a start can fail if it meets a server that is ending.
    mkdir -p "$WINEPREFIX"
    wineserver -k || true
    wineserver -w
    wineserver -p > /dev/null 2>&1
    trap 'wineserver -k' EXIT
    wine64 winecfg -v win10 > /dev/null 2>&1
}

install_python() {
    local folder=$root/python
    if [ ! -d "$folder" ]; then
        CONDA_OVERRIDE_WIN=10 micromamba create --yes --quiet --prefix "$folder" \
            --platform win-64 --channel conda-forge python=3.11
        rm -rf "${folder:?}/lib" # Linux's layout, which would hide Lib
        "$root/ziglang/zig" cc -target x86_64-windows-gnu -O2 -shared tests/c/wine_prng.c \
            -o "$folder/bcryptprimitives.dll"
    fi
    # The wheel for Linux differs only in its library. pip judges markers by this system, and so
    # leaves out colorama.
    "$python" -m pip install --quiet --no-compile --upgrade --target "$folder/Lib/site-packages" \
        --platform win_amd64 --platform linux_x86_64 --python-version 3.11 --only-binary :all: \
        "$(echo build/dist/*.whl)[test]" colorama
    cp "$windows/libvoice_detect.dll" "$folder/Lib/site-packages/voice_detect/native"
}

: "${1:?usage: check_systems.sh [macos] [windows] [python PYTEST_ARGUMENTS...]}"
for way; do
    shift
    case $way in
    macos)
        build x86_64-macos.11.0
        build aarch64-macos.11.0
        ;;
    windows)
        build x86_64-windows-gnu
        start_wine
        export WINEPATH=$windows
        ctest --test-dir "$windows" --output-on-failure
        "$python" tests/c/check_dispatch.py wine64 "$windows/tests/c/test_kernels.exe"
        "$python" tests/c/check_embed.py wine64 "$windows/tests/c/embed.exe"
        ;;
    python)
        start_wine
        install_python
        # Python under Wine cannot take a file or a terminal of Linux as a standard stream.
        : | PYTHONPATH="" WINEDEBUG=-all VOICE_DETECT_MODELS=Z:$VOICE_DETECT_MODELS \
            wine64 "$root/python/python.exe" -m pytest -q "$@" 2>&1 | cat
        break
        ;;
    *) echo "check_systems.sh: '$way' is not a way to check" >&2 && exit 2 ;;
    esac
done
