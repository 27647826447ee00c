"""Every gate in one command: get or seed the weights, convert them, write baselines, compare.

Needs the environment of reference_env.sh. FOLDER keeps the checkpoints, NAME.gguf and
NAME.baseline.gguf, which `parity.py` can check again on another build or machine.
"""

import argparse
import sys
from pathlib import Path

import parity
from gates import references
from gates.baseline import SUFFIX, Baseline
from gates.clips import SAMPLES, SECOND
from gates.prepare import prepare
from gates.subjects import SUBJECTS, Published
from gen_baseline import generate
from voice_detect.convert import ConvertError
from voice_detect.errors import DownloadError, VoiceDetectError
from voice_detect.store.install import sha256_of

REDUCED_SAMPLES = 5 * SECOND // 2


def run(name: str, options: argparse.Namespace) -> int:
    subject = SUBJECTS[name]
    if subject.checkout and not options.checkout:
        print(f"ABSENT {name}: needs --checkout, a clone of {subject.checkout}")
        return parity.ABSENT
    if options.checkpoint and not options.checkpoint.exists():
        print(f"ABSENT {options.checkpoint}")
        return parity.ABSENT
    try:
        prepared = prepare(name, options.folder, reduced=options.reduced, own=options.checkpoint)
    except (DownloadError, FileNotFoundError) as error:
        print(f"ABSENT {name}: {error}")
        return parity.ABSENT
    except ConvertError as error:
        print(f"FAIL {name}: not converted: {error}")
        return parity.FAILED

    path = options.folder / f"{name}{SUFFIX}"
    kept = options.reuse and path.exists()
    if not kept or Baseline.read(path).origin.checkpoint_sha256 != sha256_of(prepared.checkpoint):
        whole = not options.reduced or (isinstance(subject, Published) and subject.cheap)
        generate(
            prepared.checkpoint,
            name=name,
            weights=prepared.weights,
            audio=options.audio,
            settings=prepared.settings,
            max_samples=None if whole else REDUCED_SAMPLES,
        ).write(path)
    return parity.check(path, prepared.model, options)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="name", help=f"of {', '.join(SUBJECTS)}")
    parser.add_argument("--checkpoint", type=Path, help="weights for the one model named")
    parser.add_argument("--audio", type=Path, nargs="+", default=SAMPLES)
    parser.add_argument(
        "--checkout", type=Path, action="append", default=[], help="a publisher's repository"
    )
    parser.add_argument(
        "--reduced",
        action="store_true",
        help="short clips, shallow transformers, and by default no model that needs a checkout",
    )
    parser.add_argument("--reuse", action="store_true", help="keep the baselines in FOLDER")
    parity.add_options(parser, devices=["cpu", parity.STOCK])
    options = parser.parse_intermixed_args()
    if unknown := set(options.names) - set(SUBJECTS):
        parser.error(f"no model {unknown.pop()}; there are {', '.join(SUBJECTS)}")
    if options.checkpoint and len(options.names) != 1:
        parser.error("--checkpoint needs the name of one model")
    if options.reduced and options.write:
        parser.error("PARITY.md holds the figures of full runs only")

    references.use_checkouts(options.checkout)
    usual = [name for name, s in SUBJECTS.items() if not (options.reduced and s.checkout)]
    try:
        return parity.overall([run(name, options) for name in options.names or usual])
    except (OSError, ValueError, ImportError, VoiceDetectError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    sys.exit(main())
