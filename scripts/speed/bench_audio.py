"""Measures what surrounds the networks: decoding, a folder of clips, and memory over many calls.

python scripts speed.bench_audio {decoding,serial,corpus,formats,memory} SPEECH_FOLDER
"""

import argparse
import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import numpy as np

import voice_detect as vd
from markdown_tables import Row, Table, add_write_option
from voice_detect.arrays import Samples
from voice_detect.audio import SAMPLE_RATE, Clip, Source, load
from voice_detect.audio.listing import audio_files
from voice_detect.native import default_threads

DECODING = Table("decoding", "Format | Rate, Hz | Channels | Seconds for an hour")
SERIAL = Table(
    "serial",
    "Format | `diarize`, 1 thread | Decoding, 1 thread | 2 decoders | Serial part | Of `diarize`",
)
FOLDERS = Table("folders", "Job | Clips | Minutes | Whole process | Of the network's rate", keys=1)
MEMORY = Table("memory", "Embeddings | Resident memory")

# Suffix, codec, rate, layout, bits per second.
Format = tuple[str, str, int, str, int]
FORMATS: list[Format] = [
    ("wav", "pcm_s16le", 16000, "mono", 0),
    ("wav", "pcm_s16le", 44100, "stereo", 0),
    ("flac", "flac", 16000, "mono", 0),
    ("mp3", "libmp3lame", 44100, "stereo", 128000),
    ("m4a", "aac", 44100, "stereo", 128000),
    ("opus", "libopus", 48000, "mono", 32000),
]


def write(stem: Path, samples: Samples, form: Format) -> Path:
    suffix, codec, rate, layout, bit_rate = form
    # Stereo is as from two microphones.
    channels = samples[None] if layout == "mono" else np.stack([samples, np.roll(samples, 2) * 0.8])
    with av.open(path := stem.with_suffix(f".{suffix}"), "w") as file:
        stream = file.add_stream(codec, rate=rate, layout=layout, bit_rate=bit_rate)
        assert isinstance(stream, av.AudioStream)
        for start in range(0, len(samples), SAMPLE_RATE):
            second = channels[:, start : start + SAMPLE_RATE].copy()
            frame = av.AudioFrame.from_ndarray(second, format="fltp", layout=layout)
            frame.sample_rate, frame.pts = SAMPLE_RATE, start
            file.mux(stream.encode(frame))
        if suffix != "mp3":  # PyAV 19's encoder can fail to drain in stereo; it holds some 50 ms
            file.mux(stream.encode(None))
    return path


def timed(work: Callable[..., object], *args: object) -> float:
    start = time.perf_counter()
    work(*args)
    return time.perf_counter() - start


def decoding(speech: list[Samples], scratch: Path, seconds: int = 120) -> Iterator[Row]:
    samples = np.resize(np.concatenate(speech), seconds * SAMPLE_RATE)
    for form in FORMATS:
        source = Source(Clip(write(scratch / "long", samples, form)))
        best = min(timed(sum, map(len, source.blocks())) for _ in range(3))
        yield [form[0], str(form[2]), form[3], f"{best * 3600 / seconds:.2g}"]


def repeated(path: Path, times: int) -> Path:
    """The same packets over and over, since encoding an hour takes minutes."""
    longer, offset = path.with_stem("repeated"), 0
    with av.open(path) as source, av.open(longer, "w") as file:
        stream = file.add_stream_from_template(source.streams.audio[0])
        packets = [(bytes(p), p.duration or 0, p.time_base) for p in source.demux() if p.size]
        for content, duration, time_base in packets[:-1] * times:
            packet = av.Packet(content)
            packet.stream, packet.time_base, packet.duration = stream, time_base, duration
            packet.pts = packet.dts = offset
            offset += duration
            file.mux(packet)
    return longer


def serial(speech: list[Samples], scratch: Path) -> Iterator[Row]:
    """An hour. Serial is the CPU time of the thread that reads, while others decode."""

    def read(path: Path, threads: int) -> tuple[float, float]:
        start = time.thread_time()
        with Clip(path).open(threads=threads) as recording:
            return timed(sum, map(len, recording.blocks())), time.thread_time() - start

    samples, diarizer = np.resize(np.concatenate(speech), 120 * SAMPLE_RATE), vd.Diarizer(threads=1)
    for form in FORMATS[3:]:
        hour = repeated(write(scratch / "long", samples, form), 30)
        rounds = [
            (timed(diarizer.diarize, hour), read(hour, 1)[0], *read(hour, 2)) for _ in range(3)
        ]
        whole, one, two, alone = np.median(rounds, axis=0)
        seconds = (f"{each:.2f} s" for each in (whole, one, two, alone))
        yield [form[0], *seconds, f"{alone / whole:.1%}"]


def folder(speech: list[Samples], scratch: Path, job: str, count: int = 1000) -> Iterator[Row]:
    """60 utterances, linked to under `count` names. `corpus` needs no resampling."""
    formats = [form for form in FORMATS if job == "formats" or form[2] == SAMPLE_RATE]
    (clips := scratch / "clips").mkdir()
    pairs = zip(speech[::5][:60], itertools.cycle(formats))
    files = [write(scratch / str(index), *pair) for index, pair in enumerate(pairs)]
    decoded = {file: load(file) for file in files}
    chosen = list(itertools.islice(itertools.cycle(files), count))
    for index, file in enumerate(chosen):
        (clips / f"{index:04}{file.suffix}").hardlink_to(file)
    network = vd.Encoder().network
    batch = list(decoded.values())
    rate = sum(map(len, batch)) / min(timed(network.run, batch) for _ in range(6))
    command = [sys.executable, "-m", "voice_detect.cli", "embed", clips, "-o", scratch / "x.npz"]
    whole = timed(subprocess.check_call, command)
    total = sum(len(decoded[file]) for file in chosen)
    minutes, alone = total / SAMPLE_RATE / 60, total / rate
    yield [f"`{job}`", f"{count:,}", f"{minutes:.0f}", f"{whole:.1f} s", f"{alone / whole:.0%}"]


def memory(speech: list[Samples], scratch: Path, count: int = 10_000) -> Iterator[Row]:
    """Resident memory, as Linux reports it, over clips of 0.05 to 2 s."""
    encoder, random = vd.Encoder(threads=1), np.random.default_rng(0)
    for done, samples in enumerate(itertools.islice(itertools.cycle(speech), count), 1):
        encoder.embed(samples[: random.integers(800, 32000)], sample_rate=SAMPLE_RATE)
        if done in (count // 10, count):
            kilobytes = Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]
            yield [f"{done:,}", f"{int(kilobytes) / 1024:.0f} MiB"]


def main() -> None:
    threads = f"{default_threads()} threads"
    jobs: dict[str, tuple[Table, Callable[[list[Samples], Path], Iterator[Row]], str]] = {
        "decoding": (DECODING, decoding, "1 thread"),
        "serial": (SERIAL, serial, "an hour of each"),
        "corpus": (FOLDERS, partial(folder, job="corpus"), threads),
        "formats": (FOLDERS, partial(folder, job="formats"), threads),
        "memory": (MEMORY, memory, "1 thread"),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("speech", help="a folder of utterances")
    add_write_option(parser)
    args = parser.parse_args()
    table, job, setup = jobs[args.job]
    speech = [load(path) for path in audio_files(args.speech)]
    with tempfile.TemporaryDirectory() as scratch:
        table.report(job(speech, Path(scratch)), write=args.write, setup=setup)


if __name__ == "__main__":
    main()
