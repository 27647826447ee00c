"""Takes models through every shape of batch on CUDA:  dry_run.py DEVICE PRECISION MODEL.gguf...

With runtime.c preloaded it needs no GPU. An op or a launch that CUDA refuses ends the process.
"""

import sys

import numpy as np

from voice_detect.native import Network

RATE = 16000


def dry_run(network):
    noise = np.random.default_rng(0).uniform(-0.1, 0.1, network.max_samples).astype(np.float32)

    def clips(*lengths):
        return [noise[: max(length, network.min_samples)] for length in lengths]

    network.stages(*clips(2 * RATE))
    for length in (0, 3 * RATE, 10 * RATE, network.max_samples):
        (clip,) = clips(length)
        network.run([clip])
        full = [clip] * network.batch(len(clip))
        for batch in (full, full[1:] + clips(len(clip) // 2)):
            network.run(batch)
            if network.takes_masks:
                network.run(batch, masks=[np.ones((3, 50), np.float32)] * len(batch))


if __name__ == "__main__":
    device, precision, *paths = sys.argv[1:]
    for path in paths:
        network = Network(path, device=device, precision=precision, threads=1)
        dry_run(network)
        print(network.architecture, network.device, flush=True)
