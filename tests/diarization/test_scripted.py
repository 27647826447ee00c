"""Both pipelines on made-up talk, with stand-ins that read the samples as a script."""

import copy
import tracemalloc
import warnings
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import voice_detect as vd
from voice_detect.audio import Bandwidth
from voice_detect.diarization.embedding import SegmentEmbedder
from voice_detect.diarization.labelling import Method
from voice_detect.diarization.segments import SpeechRule
from voice_detect.diarization.settings import default_for
from voice_detect.diarization.spectra import BANDS, SUBSEGMENTS
from voice_detect.evaluation.der import score_turns
from voice_detect.models.frames import CLASS_SPEAKERS
from voice_detect.scoring.plda import Plda

RATE, PEOPLE, WIDTH = 16000, 20, 96
VOICES = np.linalg.qr(np.random.default_rng(0).standard_normal((WIDTH, PEOPLE)))[0].T
SPECTRA = 4 * np.random.default_rng(1).standard_normal((PEOPLE, BANDS))


def people_in(samples):
    """[n, PEOPLE]: each person is one bit of a sample."""
    return (np.rint(samples * 2**PEOPLE).astype(int)[:, None] >> np.arange(PEOPLE)) & 1


def script(seed, people, seconds, *, turn=(1.5, 6), gap=(-0.6, 1)):
    rng, now, turns = np.random.default_rng(seed), 0.0, []
    bits = np.zeros(int(seconds * RATE), np.int32)
    while now < seconds:
        who, end = len(turns) % people, min(now + rng.uniform(*turn), seconds)
        bits[int(now * RATE) : int(end * RATE)] |= 1 << who
        turns.append(vd.Turn(now, end, str(who)))
        now = max(now + 0.05, end + rng.uniform(*gap)) if end < seconds else end
    return (bits / 2**PEOPLE).astype(np.float32), turns


class StandIn:
    threads, min_samples, identity, results = 1, 720, "scripted", {"embedding": WIDTH}
    takes_masks = True

    def __init__(self, size, doubt):
        self.size, self.doubt, self.seconds = size, doubt, 0

    def batch(self, n_samples):
        return self.size

    def run(self, clips, *, masks=None, cancel=None):
        self.seconds += sum(map(len, clips)) / RATE
        return [self.hear(*pair) for pair in zip(clips, masks or [None] * len(clips), strict=True)]


class Segmentation(StandIn):
    def hear(self, window, _):
        active = people_in(window[495::270][:589])
        rng = np.random.default_rng(active.sum())
        loudest = np.argsort(-active.sum(axis=0))
        local = active[:, loudest[:3]]
        local[:, 2] |= active[:, loudest[3:]].any(axis=1)  # a fourth voice passes for the third
        local = local[:, rng.permutation(3)]
        logits = -4 * np.abs(local[:, None] - CLASS_SPEAKERS).sum(axis=2)
        logits += self.doubt * rng.standard_normal((59, 7)).repeat(10, axis=0)[:589]
        odds = np.exp(logits)
        return {"probabilities": (odds / odds.sum(axis=1, keepdims=True)).astype(np.float32)}


class Encoder(StandIn):
    def hear(self, clip, masks):
        active = people_in(clip[495::270][:589])
        masks = np.ones((1, 1)) if masks is None else masks
        masks = masks[:, np.arange(len(active)) * masks.shape[1] // len(active)]
        frames = masks.sum(axis=1, keepdims=True) + 1
        noise = np.random.default_rng([len(clip), self.calls()]).normal(size=(len(masks), WIDTH))
        vectors = masks @ active @ VOICES / frames + noise * np.sqrt(74 / frames / WIDTH)
        return {"embedding": vectors.astype(np.float32)}

    def calls(self):
        self.count = getattr(self, "count", 0) + 1
        return self.count


def spectra_of(clips):
    """Each person's own, under the larger scatter of what they say."""
    found = np.zeros((len(clips), SUBSEGMENTS, BANDS), np.int8)
    for row, clip in zip(found, clips, strict=True):
        if len(clip) >= RATE // 8:
            active = people_in(
                clip[np.linspace(0, len(clip) - 1, SUBSEGMENTS + 2, dtype=int)[1:-1]]
            )
            words = np.random.default_rng([len(clip), np.flatnonzero(active).sum()])
            row[:] = active @ SPECTRA + words.normal(0, 12, row.shape)
    return found


@pytest.fixture
def scripted(diarizer, monkeypatch):
    for correction in ("_drop_steady_sounds", "_drop_silence"):  # a script is one steady sound
        monkeypatch.setattr(f"voice_detect.models.segmentation.{correction}", lambda _: None)
    monkeypatch.setattr("voice_detect.diarization.spectra.measure", spectra_of)

    def make(kind="agglomerative", *, batch=6, doubt=0.0):
        made = copy.copy(diarizer)
        made.segmenter = SimpleNamespace(network=Segmentation(batch, doubt), read_ahead=0)
        made.encoder = SimpleNamespace(network=Encoder(batch, doubt), name="scripted", entry=None)
        known = kind == "agglomerative"
        made._method = Method(default_for("scripted", "scripted"), knows_distance=known)
        if kind == "community-1":
            steps = ((15 * np.eye(WIDTH), np.zeros(WIDTH)),)
            made.plda = Plda(np.zeros(WIDTH), steps, np.full(WIDTH, 3.0))
        return made

    return make


@pytest.mark.parametrize("kind", ["agglomerative", "no distance", "community-1"])
@pytest.mark.parametrize("seed", range(24))
def test_turn_invariants_and_counts_hold_for_any_network_output(scripted, check, kind, seed):
    rng = np.random.default_rng(seed)
    seconds = rng.choice([rng.uniform(0, 3), rng.uniform(9.9, 10.1), rng.uniform(3, 45)])
    samples, _ = script(seed, rng.integers(1, 7), seconds, turn=(0.05, 5), gap=(-2, 2))
    result = scripted(kind, doubt=rng.choice([0, 2, 9])).diarize(samples, sample_rate=RATE)
    check(result)
    for least, most in [(1, 1), (2, 2), (5, 5), (1, 2), (3, 50), (50, 50)]:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            hinted = check(result.recluster(min_speakers=least, max_speakers=most))
        assert len(hinted.speakers) <= most
        assert [w.category for w in caught] == [vd.VoiceDetectWarning] * (
            least > max(1, len(hinted.speakers))
        )
        if kind != "community-1" and sum(t.duration for t in result.exclusive) > 4 * least:
            assert len(hinted.speakers) >= least


@pytest.mark.parametrize("kind", ["agglomerative", "no distance", "community-1"])
@pytest.mark.parametrize("seed", range(3))
def test_the_script_is_recovered(scripted, kind, seed):
    samples, turns = script(seed, 4, 240)
    result = scripted(kind).diarize(samples, sample_rate=RATE)
    assert score_turns(turns, result).der < 0.03


@pytest.mark.parametrize("kind", ["agglomerative", "community-1"])
def test_the_size_of_the_batches_changes_nothing(scripted, kind):
    samples, _ = script(2, 3, 90)
    first, *others = (
        scripted(kind, batch=size, doubt=2).diarize(samples, sample_rate=RATE)
        for size in (1, 5, 99)
    )
    assert first.turns
    assert all(other.turns == first.turns for other in others)


def test_twenty_people_keep_their_labels_and_each_second_is_embedded_once(scripted):
    samples, turns = script(3, 20, 1500)
    diarizer = scripted()
    result = diarizer.diarize(samples, sample_rate=RATE)
    assert score_turns(turns, result).confusion < 15
    assert diarizer.encoder.network.seconds <= result.duration


def test_a_second_window_runs_only_where_the_first_is_in_doubt(scripted):
    samples, _ = script(1, 3, 300)
    heard = []
    for doubt in 0, 3:
        diarizer = scripted(doubt=doubt)
        diarizer.diarize(samples, sample_rate=RATE)
        heard.append(diarizer.segmenter.network.seconds / 300)
    assert heard == pytest.approx([1, 2], abs=0.05)


def test_a_seam_between_windows_is_no_pause(scripted):
    samples = np.full(65 * RATE, 1 / 2**PEOPLE, np.float32)
    [turn] = scripted().diarize(samples, sample_rate=RATE).turns
    assert turn.duration > 64.9


def test_slices_find_the_changes_that_the_segmentation_misses(scripted):
    class OneVoice(Segmentation):
        def hear(self, window, masks):
            return super().hear((window > 0) / 2**PEOPLE, masks)

    def confusion(takes_masks):
        diarizer = scripted()
        diarizer.segmenter.network = OneVoice(6, 1)
        diarizer.encoder.network.takes_masks = takes_masks
        errors = score_turns(turns, diarizer.diarize(samples, sample_rate=RATE))
        assert diarizer.encoder.network.seconds <= 120
        return errors.confusion / errors.speech

    samples, turns = script(6, 3, 120, turn=(2, 4), gap=(0, 0))
    assert confusion(True) < 0.04 and confusion(False) > 0.08


def test_the_audio_is_not_kept(scripted):
    minute, _ = script(4, 3, 60)
    listener = SegmentEmbedder(Segmentation(6, 0), Encoder(1, 0), Bandwidth(), None, SpeechRule())
    tracemalloc.start()
    try:
        for _ in range(20):
            listener.push(minute.copy())
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held < 3 * minute.nbytes
    assert listener.finish().spans[-1, 1] > 19 * 60


def test_agglomerative_clustering_needs_a_distance_or_a_count(scripted):
    diarizer, (samples, _) = scripted("no distance"), script(5, 3, 60)
    diarizer._method = replace(diarizer._method, clustering="agglomerative")
    with pytest.raises(vd.InputError, match="no known cluster distance"):
        diarizer.diarize(samples, sample_rate=RATE)
    assert diarizer.segmenter.network.seconds == 0
    assert len(diarizer.diarize(samples, sample_rate=RATE, speakers=3).speakers) == 3
