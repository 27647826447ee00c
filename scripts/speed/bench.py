"""Time the networks against ONNX Runtime and OpenVINO, and whole jobs against sherpa-onnx.

Needs the environment of reference_env.sh, a C compiler and an idle machine. Network times are in
milliseconds per second of audio; docs/results.md explains the columns.
"""

import argparse
import os
import secrets
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from gates.subjects import SUBJECTS
from markdown_tables import Table, add_write_option
from speed import jobs, networks, quantised
from speed.export import exported
from speed.timing import peak_flops
from voice_detect.native import Network

JOBS = ("embed",)
PEERS = ("onnxruntime", "openvino", "sherpa-onnx")
PEAKS = Table("peaks", "Kernels | Float32 peak of a core, GFLOP/s | Peers | Seed", keys=1)


def loads_of(name: str, options: argparse.Namespace) -> list[networks.Load]:
    short, *others = networks.NETWORKS[name]
    return {"short": [short], "long": others or [short], None: [short, *others]}[options.clips]


def network_rows(names: list[str], options: argparse.Namespace) -> Iterator[list[str]]:
    exports = {
        name: exported(name, options.folder, options.checkout, networks.fixed_samples(name))
        for name in names
    }
    device = Network(exports[names[0]].gguf, device="cpu:avx2" if options.avx2 else "cpu").device
    peak = peak_flops(device)
    versions = ", ".join(f"{peer} {version(peer)}" for peer in PEERS)
    row = [device.removeprefix("cpu:"), f"{peak / 1e9:.0f}", versions, str(options.seed)]
    PEAKS.report([row], write=options.write)
    for name in names:
        for threads in options.threads:
            yield from networks.rows(
                name,
                exports[name],
                loads=loads_of(name, options),
                threads=threads,
                avx2=options.avx2,
                peak=peak,
                seed=options.seed,
                seconds=options.seconds,
            )


def int8_rows(names: list[str], options: argparse.Namespace) -> Iterator[list[str]]:
    for name in names:
        export, loads = exported(name, options.folder, [], None), loads_of(name, options)
        for threads in options.threads:
            yield from quantised.rows(
                name,
                export,
                loads=loads,
                threads=threads,
                seed=options.seed,
                seconds=options.seconds,
            )


def job_rows(options: argparse.Namespace) -> Iterator[list[str]]:
    encoder = exported("campplus", options.folder, [], networks.fixed_samples("campplus"))
    yield from jobs.embed_process(encoder, options.threads)


def main() -> None:
    known = [*networks.NETWORKS, *JOBS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the weights and their ONNX exports")
    parser.add_argument("names", nargs="*", metavar="name", help=f"of {', '.join(known)}")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--clips", choices=["short", "long"], help="by default both")
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    kind.add_argument("--int8", action="store_true", help="all sides at 8 bits")
    parser.add_argument("--seconds", type=float, default=1.5, help="the least time for each row")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000), help="of lengths")
    parser.add_argument(
        "--checkout", type=Path, action="append", default=[], help="a publisher's repository"
    )
    add_write_option(parser)
    options = parser.parse_intermixed_args()

    if options.int8:
        if unknown := set(options.names) - set(quantised.NAMES):
            parser.error(f"{unknown.pop()}: --int8 takes {', '.join(quantised.NAMES)}")
        rows = int8_rows(options.names or [*quantised.NAMES], options)
        quantised.TABLE.report(rows, write=options.write, setup=f"seed {options.seed}")
        return

    # Why a row cannot be run as asked.
    unfit = {
        name: f"needs --checkout, a clone of {SUBJECTS[name].checkout}"
        for name in networks.NETWORKS
        if SUBJECTS[name].checkout
        and not (options.checkout or (options.folder / f"{name}.onnx").exists())
    }
    unfit |= dict.fromkeys(JOBS if options.avx2 else (), "sherpa-onnx cannot be held to AVX2")
    for name in options.names:
        if name in unfit or name not in known:
            parser.error(f"{name}: {unfit.get(name, 'not one of ' + ', '.join(known))}")
    for name, reason in () if options.names else unfit.items():
        print(f"Leaving out {name}: {reason}")
    names = options.names or [name for name in known if name not in unfit]

    if options.avx2:
        os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
    if chosen := [name for name in names if name not in JOBS]:
        networks.TABLE.report(network_rows(chosen, options), write=options.write)
    if "embed" in names:
        jobs.TABLE.report(job_rows(options), write=options.write)


if __name__ == "__main__":
    main()
