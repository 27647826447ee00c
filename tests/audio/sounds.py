"""Test audio, written by other code than that which reads it."""

import io
import warnings
import wave

import av
import numpy as np

from voice_detect.audio import Clip
from voice_detect.errors import VoiceDetectWarning

RATE = 16000


def seconds(count, rate=RATE):
    return np.arange(round(count * rate)) / rate


def tone(hertz, length=1.0, rate=RATE):
    return (0.2 * np.sin(2 * np.pi * hertz * seconds(length, rate))).astype(np.float32)


def hiss(length, level=0.003, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(length * RATE)).astype(np.float32)


def silence(length):
    return np.zeros(round(length * RATE), np.float32)


def int16(samples):
    return np.round(np.asarray(samples) * 32768).clip(-32768, 32767).astype("<i2")


def stereo(left, right):
    count = min(len(left), len(right))
    return np.stack([left[:count], right[:count]])


def wav(samples, rate=RATE):
    """16-bit WAV, from [n] or [channels, n]."""
    channels = np.atleast_2d(samples)
    with wave.open(content := io.BytesIO(), "wb") as file:
        file.setparams((len(channels), 2, rate, 0, "NONE", ""))
        file.writeframes(int16(channels.T).tobytes())
    return content.getvalue()


def save(path, samples, rate=RATE):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(wav(samples, rate))
    return path


def encoded(samples, container, codec, rate=RATE, *, layout="mono", video=False, **options):
    """16 kHz samples in any container that FFmpeg writes."""
    with av.open(content := io.BytesIO(), "w", format=container) as file:
        if video:
            pictures = file.add_stream("mpeg4", rate=5, width=32, height=32)
        if codec:
            sound = file.add_stream(codec, rate=rate, layout=layout, options=options)
            packed = np.atleast_2d(samples).T.reshape(1, -1).copy()
            frame = av.AudioFrame.from_ndarray(packed, format="flt", layout=layout)
            frame.sample_rate, frame.pts = RATE, 0
            file.mux(sound.encode(frame) + sound.encode(None))
        if video:
            file.mux(pictures.encode(av.VideoFrame(32, 32, "yuv420p")) + pictures.encode(None))
    return content.getvalue()


def correlation(a, b):
    """The peak of the normalised cross-correlation, which forgives a codec's delay."""
    size = len(a) + len(b)
    products = np.fft.irfft(np.fft.rfft(a, size) * np.fft.rfft(b, size).conj(), size)
    return products.max() / np.linalg.norm(a) / np.linalg.norm(b)


class Pipe:
    """Cannot seek, and gives fewer bytes than were asked for."""

    def __init__(self, data):
        self._content = io.BytesIO(data)

    def read(self, count):
        return self._content.read(min(count, 1001))


def movie(container, codec, *tracks, shift=lambda time: time):
    """A video from 0 s. A track is samples, or a dict with them and any of codec, layout, rate,
    disposition and tags. `shift` gives each packet its time, or None to lose it."""
    with av.open(content := io.BytesIO(), "w", format=container) as file:
        pictures = file.add_stream("mpeg4", rate=5, width=32, height=32)
        sounds = []
        for track in tracks:
            given = dict(track) if isinstance(track, dict) else {"samples": track}
            name, rate = given.pop("codec", codec), given.pop("rate", 48000)
            stream = file.add_stream(name, rate=rate, layout=given.pop("layout", "mono"))
            if "disposition" in given:
                stream.disposition = av.stream.Disposition[given.pop("disposition")]
            frame = av.AudioFrame.from_ndarray(given.pop("samples")[None], "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            stream.metadata.update(given)
            sounds.append((stream, frame))
        packets = pictures.encode(av.VideoFrame(32, 32, "yuv420p")) + pictures.encode(None)
        for stream, frame in sounds:
            for packet in stream.encode(frame) + stream.encode(None):
                if (time := shift(float(packet.pts * packet.time_base))) is not None:
                    packet.pts = packet.dts = round(time / float(packet.time_base))
                    packets.append(packet)
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return content.getvalue()


def read(audio, *, threads=1, live=False, **reading):
    """The samples, the kinds of the notes, and the gaps."""
    notes = []
    with (
        warnings.catch_warnings(action="ignore", category=VoiceDetectWarning),
        Clip(audio, **reading).open(notes, threads=threads, live=live) as recording,
    ):
        samples = np.concatenate([silence(0), *recording.blocks()])
    return samples, [note.kind for note in notes], recording.gaps


def position(part, whole):
    """The second of `whole` at which `part` starts."""
    size = len(part) + len(whole)
    products = np.fft.irfft(np.fft.rfft(whole, size) * np.fft.rfft(part, size).conj(), size)
    return products.argmax() / RATE
