import json
import multiprocessing
import os
import pickle
import re
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import gguf
import numpy as np
import pytest
import scipy.signal

import voice_detect as vd
from audio.sounds import RATE, int16, save, tone, wav
from voice_detect.models import dump as stages_module, encoder as encoder_module


@pytest.fixture(scope="module")
def clip(alice):
    return alice[8000:32000]


@pytest.fixture(scope="module")
def vector(encoder, clip):
    return encoder.embed(clip, sample_rate=RATE)


def test_a_vector_is_the_networks_own_at_unit_length(encoder, clip, vector):
    raw = encoder.embed(clip, sample_rate=RATE, raw=True)
    np.testing.assert_array_equal(raw, encoder.network.run([clip])[0]["embedding"][0])
    assert vector.dtype == np.float32 and vector.shape == (192,)
    np.testing.assert_allclose(vector, raw / np.linalg.norm(raw), atol=1e-7)
    np.testing.assert_array_equal(vd.embed(wav(clip)), vector)


class Tensor:
    """What NumPy sees of a torch tensor that tracks gradients."""

    def __init__(self, values):
        self.detach = lambda: values

    def __array__(self, *args, **kwargs):
        raise RuntimeError("detach it first")


@pytest.mark.parametrize(
    "form",
    [
        int16,
        lambda x: int16(x).astype(">i2"),
        lambda x: int16(x).astype(np.int32) << 16,
        lambda x: x.astype(np.float64),
        lambda x: np.repeat(x, 2)[::2],
        lambda x: np.stack([x, x]),
        lambda x: np.stack([x, x], axis=1),
        lambda x: np.stack([x, -x]),
        lambda x: x[None],
        lambda x: x.tolist(),
        Tensor,
    ],
)
def test_every_form_of_array_gives_the_same_vector(encoder, clip, vector, form):
    np.testing.assert_allclose(encoder.embed(form(clip), sample_rate=RATE), vector, atol=1e-6)


def test_uint8_is_centred_on_128(encoder, clip):
    codes = np.round(clip * 128 + 128).astype(np.uint8)
    expected = encoder.embed((codes - 128.0) / 128, sample_rate=RATE)
    np.testing.assert_array_equal(encoder.embed(codes, sample_rate=RATE), expected)


@pytest.mark.parametrize(
    ("form", "words"),
    [
        (lambda x: np.append(x, np.nan), "NaN or infinite"),
        (lambda x: np.append(x, -np.inf), "NaN or infinite"),
        (lambda x: x * 32768, "16-bit scale"),
        (lambda x: int16(x).astype(np.int32), "full scale"),
        (lambda x: int16(x).tolist(), "full scale"),
        (lambda x: x.reshape(2, 2, -1), "shape"),
        (lambda x: x.reshape(100, -1), "100 channels"),
        (lambda x: x.astype(complex), "complex"),
    ],
)
def test_arrays_that_would_give_a_wrong_vector_are_refused(encoder, clip, form, words):
    with pytest.raises(vd.AudioError, match=words):
        encoder.embed(form(clip), sample_rate=RATE)


def test_an_array_needs_its_rate(encoder, clip):
    for call, audio in (encoder.embed, clip), (encoder.embed_many, [clip, clip]):
        with pytest.raises(vd.InputError, match="sample_rate"):
            call(audio)


def test_one_clip_is_not_many(encoder, clip):
    for audio in clip, wav(clip):
        with pytest.raises(vd.InputError, match="use embed"):
            encoder.embed_many(audio, sample_rate=RATE)
    assert len(encoder.embed_many(np.stack([clip] * 3), sample_rate=RATE)) == 3


@pytest.mark.parametrize("rate", [22050, 44100, 48000])
def test_the_rate_and_an_inaudible_tone_make_no_difference(encoder, clip, vector, rate):
    samples = scipy.signal.resample(clip, len(clip) * rate // RATE)
    assert encoder.embed(wav(samples, rate)) @ vector > 0.99
    if rate > 24000:  # 22.05 kHz cannot hold 12 kHz
        assert encoder.embed(wav(samples + tone(12000, 1.5, rate), rate)) @ vector > 0.99
    assert encoder.embed(wav(samples + tone(10050, 1.5, rate), rate)) @ vector > 0.99


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr(encoder_module, "WHOLE_SECONDS", 3)
    monkeypatch.setattr(stages_module, "WHOLE_SECONDS", 3)
    monkeypatch.setattr(encoder_module, "CHUNK_SECONDS", 1)


def test_a_long_clip_is_the_mean_of_its_pieces(encoder, alice, short_pieces):
    def network(*clips):
        return [result["embedding"][0] for result in encoder.network.run(list(clips))]

    whole, longer = alice[: 3 * RATE], alice[: 3 * RATE + 4000]
    np.testing.assert_array_equal(encoder.embed(wav(whole), raw=True), network(whole)[0])
    mean = np.average(network(*np.split(longer, [RATE, 2 * RATE])), 0, [1, 1, 1.25])
    np.testing.assert_allclose(encoder.embed(wav(longer), raw=True), mean, atol=1e-6)
    with pytest.warns(vd.VoiceDetectWarning, match="only `embedding`"):
        dumped = vd.dump(wav(longer))
    np.testing.assert_allclose(dumped["embedding"], mean / np.linalg.norm(mean), atol=1e-6)


def test_an_hour_is_embedded_in_bounded_memory(encoder, monkeypatch):
    lengths = []

    def network(clips, **_):
        lengths.extend(map(len, clips))
        return [{"embedding": np.ones((1, 192), np.float32)} for _ in clips]

    monkeypatch.setattr(encoder.network, "run", network)
    tracemalloc.start()
    try:
        encoder.embed(np.broadcast_to(np.int16(1), 3600 * RATE), sample_rate=RATE)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert lengths == [30 * RATE] * 120
    assert peak < 50e6  # the hour is 230 MB


def test_dump_writes_the_stages(run, clip, vector):
    assert run("dump", "-", "-o", "x.gguf", stdin=wav(clip)).exit_code == 0
    stages = {tensor.name: tensor.data for tensor in gguf.GGUFReader("x.gguf").tensors}
    assert (stages["fbank"].shape, stages["encoder_out"].shape) == ((80, 148), (512, 74))
    np.testing.assert_allclose(stages["embedding"], vector, atol=1e-6)


def test_a_model_of_another_kind_is_refused():
    with pytest.raises(vd.ModelError, match="not a speaker encoder"):
        vd.Encoder("segmentation")


def test_threads_may_share_a_model(encoder, clip, vector):
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(encoder.embed, [wav(clip)] * 8)), [vector] * 8)


def test_use_after_close_is_an_error(clip):
    with vd.Encoder() as model:
        model.embed(wav(clip))
    model.close()
    with pytest.raises(vd.ModelError, match="closed"):
        model.embed(wav(clip))


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(os.name == "nt", reason="needs fork")
def test_fork_after_use(encoder, clip, vector):
    context = multiprocessing.get_context("fork")
    queue = context.Queue()
    child = context.Process(
        target=lambda: queue.put([*encoder.embed_many([wav(clip)] * 2), vd.embed(wav(clip))])
    )
    child.start()
    try:
        np.testing.assert_array_equal(queue.get(timeout=120), [vector] * 3)
    finally:
        child.kill()
        child.join()


def test_a_model_pickles_by_reference(encoder, clip, vector):
    assert len(pickle.dumps(encoder)) < 1000
    assert b"secret" not in pickle.dumps(vd.Encoder(token="secret"))
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(encoder.embed, [wav(clip)]).get(120), vector)


def test_a_pickle_never_comes_back_as_other_weights(encoder):
    identity = encoder.network.identity.encode()
    with pytest.raises(vd.ModelError, match="not the weights"):
        pickle.loads(pickle.dumps(encoder).replace(identity, b"x" * len(identity)))


@pytest.fixture
def folder(tmp_path, alice, bob):
    """Five files, of which the third is not audio."""
    for index, samples in enumerate([alice[:48000], bob[:900], bob, bob[:16000], alice[:9000]]):
        save(tmp_path / "clips" / f"{index}.wav", samples)
    (tmp_path / "clips/2.wav").write_text("not audio")
    return tmp_path / "clips"


@pytest.fixture
def alone(encoder, folder):
    return np.array([encoder.embed(folder / f"{index}.wav") for index in (0, 1, 3, 4)])


@pytest.mark.parametrize("threads", [1, 3])
def test_many_keep_their_order_and_their_own_vectors(folder, alone, threads, monkeypatch):
    monkeypatch.setattr("voice_detect.models.batching._SECONDS_PER_THREAD", 1)
    steps = []
    with pytest.warns(vd.VoiceDetectWarning, match="2.wav: not audio"):
        result = vd.Encoder(threads=threads).embed_many(folder, progress=lambda *s: steps.append(s))
    assert result.files == [str(folder / f"{index}.wav") for index in range(5)]
    assert list(result.errors) == [2] and np.isnan(result[2]).all()
    np.testing.assert_array_equal(result[[0, 1, 3, 4]], alone)
    assert steps == [(done, 5) for done in range(1, 6)]


def test_many_can_be_none_or_cancelled(encoder, clip):
    assert np.asarray(encoder.embed_many([])).shape == (0, 192)
    (cancel := threading.Event()).set()
    with pytest.raises(vd.CancelledError):
        encoder.embed_many([wav(clip)] * 3, cancel=cancel)


def test_the_command_reports_a_bad_file_and_goes_on(run, encoder, folder, alone):
    good = [f"clips/{index}.wav" for index in (0, 1, 3, 4)]
    result = run("embed", "clips", "--json", "-o", "x.npz")
    assert result.exit_code == 2
    assert re.fullmatch(r"error: clips/2.wav: not audio.*\n", result.stderr)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["file"], line["model"]) for line in lines] == [(f, "campplus") for f in good]
    np.testing.assert_array_equal(np.float32([line["embedding"] for line in lines]), alone)
    stored = vd.Embeddings.load("x.npz")
    assert (stored.files, stored.identity, stored.raw) == (good, encoder.network.identity, False)
    np.testing.assert_array_equal(stored, alone)


def test_npy_has_a_row_for_each_line_of_a_list(run, folder, alone):
    Path("list.txt").write_text("clips/4.wav\nclips/none.wav\nclips/1.wav\n")
    assert run("embed", "list.txt", "-o", "x.npy").exit_code == 2
    np.testing.assert_array_equal(np.load("x.npy"), [alone[3], [np.nan] * 192, alone[1]])
    assert run("embed", "clips/1.wav", "-o", "x.npy").exit_code == 0
    assert run("embed", "clips/2.wav", "-o", "x.npy").exit_code == 2
    np.testing.assert_array_equal(np.load("x.npy"), alone[1], strict=True)


def test_headerless_audio_from_a_pipe(run, clip, vector):
    options = "--encoding", "s16le", "--sample-rate", RATE
    name, numbers = run("embed", "-", *options, stdin=int16(clip).tobytes()).stdout.split("\t")
    assert name == "-"
    np.testing.assert_array_equal(np.float32(numbers.split()), vector)
    assert "both --encoding and --sample-rate" in run("embed", "-", *options[:2]).stderr


@pytest.mark.parametrize("command", ["dump", "convert"])
def test_an_output_replaces_no_voices_file(run, samples, command):
    assert run("enroll", "Ann", samples / "a1.flac", "--voices", "v.db").exit_code == 0
    before = Path("v.db").read_bytes()
    assert "database of voices" in run(command, samples / "a1.flac", "-o", "v.db").stderr
    assert Path("v.db").read_bytes() == before


def test_a_dump_replaces_no_recording(run, folder):
    before = Path("clips/0.wav").read_bytes()
    assert run("dump", "-o", "clips/0.wav", "clips/1.wav").exit_code == 2
    assert Path("clips/0.wav").read_bytes() == before
