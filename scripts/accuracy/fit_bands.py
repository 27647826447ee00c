"""Fits the small network that tells a clip's band, and the noise floor of clean speech.

DATA is that of fit_channels. Every other speaker is left out, for `measure_verdicts`.
"""

import json
from collections.abc import Callable
from functools import partial

import numpy as np
import soxr
from scipy import signal
from scipy.optimize import minimize
from scipy.special import log_softmax

from accuracy.fit_channels import CREDIT, Corpus, arguments, cached
from voice_detect.arrays import Float64, Ints, Samples
from voice_detect.audio import SAMPLE_RATE, Bandwidth
from voice_detect.audio.bandwidth import BANDS, FIT
from voice_detect.evaluation import simulation

DRAWS, HIDDEN, PENALTY = 36, 16, 3e-5
NOISY_SHARE = 0.03  # of the clean clips, which are then taken for noisy

# The encoder, a container, a sample rate, and the range of its bits per second.
WIDEBAND = [
    ("libmp3lame", "mp3", 16000, 16000, 32000),
    ("libopus", "ogg", 16000, 14000, 24000),
    ("aac", "adts", 16000, 20000, 32000),
]
NARROWBAND = [
    ("pcm_s16le", "wav", 8000, 128000, 128000),
    ("pcm_mulaw", "wav", 8000, 64000, 64000),
    ("pcm_alaw", "wav", 8000, 64000, 64000),
    ("libopus", "ogg", 16000, 6000, 8500),  # at these rates it keeps to 4 kHz
    ("libmp3lame", "mp3", 8000, 12000, 24000),
]


def through(band: str, samples: Samples, random: np.random.Generator) -> Samples:
    """Perhaps a room and noise, then a channel of this band, then perhaps what hides the band."""
    uniform, other = random.uniform, simulation.RandomChannel(int(random.integers(1 << 30)))

    def codec(choices: list[tuple[str, str, int, int, int]]) -> Callable[[Float64], Float64]:
        name, container, rate, low, high = choices[int(random.integers(len(choices)))]
        return partial(simulation.coded, name, container, rate, round(uniform(low, high)))

    steps = [step for kind, step in other.steps.items() if kind in ("room", "noise")]
    steps = steps if uniform() < (0.8 if band == "wide" else 0.3) else []
    if band == "line":
        edges, order = (uniform(290, 330), uniform(3300, 3450)), int(random.integers(6, 9))
        sos = signal.butter(order, edges, "bandpass", fs=SAMPLE_RATE, output="sos")
        steps.append(partial(signal.sosfilt, sos))
    if band != "wide":
        if resampled := uniform() < 0.6:  # each resampler has its own edge below 4 kHz
            steps.append(partial(by_way_of_8_khz, str(random.choice(["LQ", "HQ", "HQ", "VHQ"]))))
        if not resampled or uniform() < 0.5:
            steps.append(codec(NARROWBAND))
    if uniform() < (0.4 if band == "wide" else 0.15):
        steps.append(codec(WIDEBAND))
    if band != "wide" and uniform() < 0.25:
        steps.append(partial(simulation.crudely_upsampled, 8000, uniform() < 0.3))
    if uniform() < 0.2:
        steps.append(partial(simulation.clipped, uniform(0.99, 0.999)))
    if uniform() < 0.3:
        hiss = random.normal(0, 10 ** (-uniform(25, 60) / 20), len(samples))
        steps.append(lambda x: x + hiss * x.std())
    other.steps = dict(zip(map(str, range(len(steps))), steps, strict=True))
    return other(samples)


def by_way_of_8_khz(quality: str, samples: Float64) -> Float64:
    low = soxr.resample(samples, SAMPLE_RATE, 8000, quality)
    return np.asarray(soxr.resample(low, 8000, SAMPLE_RATE))


def levels(samples: Samples) -> Float64:
    bandwidth = Bandwidth()
    bandwidth.add(samples)
    return bandwidth.levels().astype(float)


def examples(clips: list[Samples]) -> tuple[Float64, Ints]:
    """Of excerpts, and of the few loud frames that a diarizer takes from them."""
    random, rows, labels = np.random.default_rng(0), [], []
    for clip in clips:
        if levels(clip)[-1, -4:].max() < -55:  # the recording itself is not wideband
            continue
        for label in np.arange(DRAWS) % len(BANDS):
            length = min(len(clip), round(random.uniform(2, 5) * SAMPLE_RATE))
            start = random.integers(len(clip) - length + 1)
            excerpt = through(BANDS[label], clip[start : start + length], random)
            pieces = excerpt[: length // 1024 * 1024].reshape(-1, 1024)
            loud = pieces[pieces.std(axis=1) > excerpt.std() / 4]
            rows += [
                levels(excerpt),
                levels(random.permutation(loud)[: len(loud) // 4 + 2].ravel()),
            ]
            labels += [label, label]
    return np.reshape(rows, (len(rows), -1)), np.array(labels)


def fit(rows: Float64, labels: Ints) -> tuple[Float64, Float64]:
    """The two layers' weights, each with its bias as the last row."""
    mean, scale, wanted = rows.mean(axis=0), 10, np.eye(len(BANDS))[labels]
    inputs = np.column_stack([(rows - mean) / scale, np.ones(len(rows))])
    split = inputs.shape[1] * HIDDEN

    def layers(x: Float64) -> tuple[Float64, Float64]:
        return x[:split].reshape(-1, HIDDEN), x[split:].reshape(-1, len(BANDS))

    def loss(x: Float64) -> tuple[float, Float64]:
        first, second = layers(x)
        hidden = np.column_stack([np.tanh(inputs @ first), inputs[:, -1]])
        logs = log_softmax(hidden @ second, axis=1)
        errors = (np.exp(logs) - wanted) / len(rows)
        back = inputs.T @ (errors @ second.T * (1 - hidden**2))[:, :-1]
        value = -np.sum(logs * wanted) / len(rows) + PENALTY * x @ x / 2
        return float(value), np.append(back, hidden.T @ errors) + PENALTY * x

    start = np.random.default_rng(0).normal(0, 0.05, split + (HIDDEN + 1) * len(BANDS))
    found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 800})
    first, second = layers(found.x)
    return np.vstack([first[:-1] / scale, first[-1] - mean / scale @ first[:-1]]), second


def main() -> None:
    args = arguments(__doc__).parse_args()
    corpus = Corpus.read(args.data)
    clips = [clip for clip, who in zip(corpus.clips, corpus.speakers, strict=True) if who % 2 == 0]
    hidden, output = fit(*cached(args.cache, "bands", partial(examples, clips)))
    floor = np.quantile([levels(clip)[0, 0] for clip in clips], 1 - NOISY_SHARE)
    content = {"format_version": 1, "credit": CREDIT, "clean_floor": round(floor, 1)}
    content |= {"hidden": hidden.round(4).tolist(), "output": output.round(3).tolist()}
    FIT.write_text(json.dumps(content, separators=(",", ":")) + "\n", encoding="utf-8")
    print(f"{FIT}: clean speech falls to {floor:.1f} dB")


if __name__ == "__main__":
    main()
