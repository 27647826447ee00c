"""Random channels: what a room, a microphone, a line and a codec may do to speech."""

import io
from collections.abc import Callable, Sequence
from functools import partial

import av
import numpy as np
import soxr
from scipy import signal

from ..arrays import Float64, Samples
from ..audio import SAMPLE_RATE, load

# For each kind: the encoder, a container, a sample rate, and the range of its bits per second.
CODECS = {
    "opus": [("libopus", "ogg", 16000, 6000, 16000), ("libopus", "ogg", 8000, 6000, 12000)],
    "mp3": [("libmp3lame", "mp3", 16000, 16000, 32000), ("libmp3lame", "mp3", 8000, 8000, 16000)],
    "aac": [("aac", "adts", 16000, 10000, 24000)],
    "companding": [("pcm_mulaw", "wav", 8000, 64000, 64000), ("g726", "wav", 8000, 32000, 32000)],
}


class RandomChannel:
    """One channel, drawn from `seed`, for any number of 16 kHz clips. It keeps their length.

    Recorded `rooms` (impulse responses) and `noises` are used beside synthetic ones. `steps` holds
    what was drawn, by kind.
    """

    def __init__(
        self, seed: int, rooms: Sequence[Samples] = (), noises: Sequence[Samples] = ()
    ) -> None:
        self._random = random = np.random.default_rng(seed)
        self.steps: dict[str, Callable[[Float64], Float64]] = {}
        uniform, steps = random.uniform, self.steps
        if uniform() < 0.3:
            steps["room"] = partial(_convolved, self._recorded(rooms, self._reverberation()))
        if uniform() < 0.35:
            steps["noise"] = partial(
                self._noisy, self._recorded(noises, self._hum()), uniform(5, 25)
            )
        if uniform() < 0.25:
            gains = 10 ** (random.normal(0, 6, 9) / 20)
            steps["colour"] = partial(
                _convolved, signal.firwin2(65, np.linspace(0, 1, 9) ** 2, gains)
            )
        if uniform() < 0.5:
            line = uniform(200, 400), uniform(3000, 3900)
            edges = line if uniform() < 0.65 else (uniform(50, 500), uniform(2500, 7500))
            order = int(random.integers(2, 9))
            sos = signal.butter(order, edges, "bandpass", fs=SAMPLE_RATE, output="sos")
            steps["band-pass"] = partial(signal.sosfilt, sos)
        if uniform() < 0.15:
            steps["clipping"] = partial(clipped, uniform(0.95, 0.999))
        if uniform() < 0.65:
            kind = str(random.choice(list(CODECS), p=[0.3, 0.25, 0.1, 0.35]))
            codec, container, rate, *bits = CODECS[kind][int(random.integers(len(CODECS[kind])))]
            steps[kind] = partial(coded, codec, container, rate, round(uniform(bits[0], bits[1])))
        if uniform() < 0.2:
            rate = int(random.choice([8000, 8000, 8000, 6000, 11025]))
            steps["upsampling"] = partial(crudely_upsampled, rate, uniform() < 0.3)
        if uniform() < 0.25:
            steps["hiss"] = partial(self._noisy, random.normal(size=1 << 18), uniform(25, 55))

    def __call__(self, samples: Samples) -> Samples:
        changed = samples.astype(np.float64)
        for step in self.steps.values():
            changed = step(changed)[: len(samples)]
            changed = np.pad(changed, (0, len(samples) - len(changed)))
            changed /= max(1, np.abs(changed).max())
        return changed.astype(np.float32)

    def _recorded(self, recordings: Sequence[Samples], otherwise: Float64) -> Float64:
        if not recordings or self._random.uniform() < 0.5:
            return otherwise
        return recordings[int(self._random.integers(len(recordings)))].astype(np.float64)

    def _reverberation(self) -> Float64:
        """The direct sound, and a tail that falls by 60 dB."""
        length = round(self._random.uniform(0.15, 0.9) * SAMPLE_RATE)
        tail = self._random.normal(size=length) * np.logspace(0, -3, length)
        return np.append(1.0, tail * self._random.uniform(0.3, 1.5) / np.linalg.norm(tail))

    def _hum(self) -> Float64:
        """Steady noise, of any colour from white to brown."""
        pole = 1 - 10 ** self._random.uniform(-2, 0)
        return np.asarray(signal.lfilter([1], [1, -pole], self._random.normal(size=1 << 18)))

    def _noisy(self, noise: Float64, decibels_below: float, samples: Float64) -> Float64:
        at = self._random.integers(len(noise)) + np.arange(len(samples))
        gain = samples.std() / noise[::16].std() * 10 ** (-decibels_below / 20)
        return np.asarray(samples + gain * noise.take(at, mode="wrap"))


class OddChannel(RandomChannel):
    """Some steps of a random channel, and one or two that copy no device.

    They stand for the kinds of channel that nobody listed.
    """

    def __init__(
        self, seed: int, rooms: Sequence[Samples] = (), noises: Sequence[Samples] = ()
    ) -> None:
        super().__init__(seed, rooms, noises)
        random, uniform = self._random, self._random.uniform
        hertz = np.linspace(0, SAMPLE_RATE / 2, 513)
        slopes = np.interp(hertz, np.linspace(0, 1, 12) ** 2 * hertz[-1], random.normal(0, 7, 12))
        low, high = uniform(0, 30) ** 2, uniform(40, 95) ** 2
        holes = abs(hertz - uniform(20, 90, (3, 1)) ** 2) < uniform(-0.3, 0.3, (3, 1)) * hertz
        gaps = holes.any(axis=0) | (hertz < low) | (hertz > high)
        gains = 10 ** ((slopes * uniform() - gaps * uniform(20, 90)) / 20)
        shape = signal.firwin2(513, hertz, gains, fs=SAMPLE_RATE)
        odd = {
            "shape": partial(_convolved, shape),
            "images": partial(_modulated, uniform(2000, 8000), 10 ** uniform(-1.7, 0)),
            "curve": partial(_bent, 2 ** uniform(-1, 0.6), 2 ** uniform(3, 9)),
            "spectra": partial(_coarse_spectra, 1 << int(random.integers(7, 11)), uniform(0.2, 1)),
        }
        chosen = random.choice(list(odd), 1 + (uniform() < 0.6), False, [0.4, 0.25, 0.15, 0.2])
        steps = [step for step in self.steps.items() if uniform() < 0.4]
        self.steps = dict(steps + [(kind, odd[kind]) for kind in odd if kind in chosen])


def random_channels(
    count: int, rooms: Sequence[Samples] = (), noises: Sequence[Samples] = ()
) -> list[RandomChannel]:
    """Two in five are odd."""
    kinds = (RandomChannel if n < 0.6 * count else OddChannel for n in range(count))
    return [kind(seed, rooms, noises) for seed, kind in enumerate(kinds)]


def _modulated(hertz: float, depth: float, samples: Float64) -> Float64:
    """Adds a mirrored and a shifted image of the spectrum."""
    carrier = np.cos(2 * np.pi * hertz / SAMPLE_RATE * np.arange(len(samples)))
    return np.asarray(samples * (1 + depth * carrier))


def _bent(power: float, levels: float, samples: Float64) -> Float64:
    """Through a power law, and a quantiser."""
    bent = (abs(samples) / max(abs(samples).max(), 1e-9)) ** power
    return np.asarray(np.sign(samples) * np.round(bent * levels) / levels / 2)


def _coarse_spectra(size: int, share: float, samples: Float64) -> Float64:
    """Quantises each frame's spectrum, so that faint parts are lost, as in a noise suppressor."""
    spectra = signal.stft(samples, nperseg=size)[2]
    step = share * (abs(spectra).mean(axis=0) + abs(spectra).mean(axis=1, keepdims=True)) + 1e-9
    return np.asarray(signal.istft(np.round(spectra / step) * step)[1])


def _convolved(response: Float64, samples: Float64) -> Float64:
    return np.asarray(signal.oaconvolve(samples, response / np.linalg.norm(response)))


def clipped(share_kept: float, samples: Float64) -> Float64:
    limit = np.quantile(np.abs(samples), share_kept)
    return np.clip(samples, -limit, limit)


def crudely_upsampled(rate: int, held: bool, samples: Float64) -> Float64:
    """With no filter after it, so that the spectrum is mirrored above the lower rate's half."""
    low = soxr.resample(samples, SAMPLE_RATE, rate)
    at = np.arange(len(samples)) * rate / SAMPLE_RATE
    at = np.floor(at) if held else at
    return np.asarray(np.interp(at, np.arange(len(low)), low))


def coded(codec: str, container: str, rate: int, bits: int, samples: Float64) -> Float64:
    frame = av.AudioFrame.from_ndarray(samples[None], format="dbl", layout="mono")
    frame.sample_rate = SAMPLE_RATE
    with av.open(file := io.BytesIO(), "w", format=container) as output:
        stream = output.add_stream(codec, rate, layout="mono", bit_rate=bits)
        assert isinstance(stream, av.AudioStream)
        output.mux([*stream.encode(frame), *stream.encode()])
    return load(file.getvalue()).astype(np.float64)
