"""What must not change the number of people."""

from collections import Counter
from itertools import product

import numpy as np
import pytest
from scipy import signal

import voice_detect as vd
from accuracy.make_scenes import tune
from mixes import RATE, conversation, telephone, utterances
from voice_detect.diarization.labelling import assign
from voice_detect.diarization.resegmentation import resegment
from voice_detect.diarization.timeline import evidence_of
from voice_detect.results import SpeakerCount

READERS = list(utterances())


def said(reader):
    speech = np.concatenate(utterances()[reader])
    return 0.05 / speech.std() * speech


def diarized(diarizer, *parts):
    return diarizer.diarize(np.concatenate(parts), sample_rate=RATE)


def test_hours_of_a_lecture_hide_nobody_who_asks_a_question(diarizer):
    lecture = said(READERS[0])
    askers = READERS[1:6:2]
    questions = [part for who in askers for part in (said(who)[: 5 * RATE], np.zeros(RATE))]
    [evidence] = evidence_of(diarized(diarizer, lecture, np.zeros(12 * RATE), *questions))
    own = np.flatnonzero(evidence.spans[:, 0] < len(lecture) / RATE)
    for repeats in 1, 600:
        rows = np.r_[np.tile(own, repeats), len(own) : len(evidence.spans)]
        longer = evidence.take(rows)
        laps = np.minimum(np.arange(len(rows)) // len(own), repeats - 1)
        longer.segments.spans[:] += 5000 * laps[:, None]
        longer.segments.windows[:] += 20 * laps[:, None]
        speakers = assign(longer, SpeakerCount(), diarizer._method).speakers
        assert len(set(speakers[:, 0])) == 4


def test_resegmentation_gives_no_person_away(diarizer, dialogue):
    [evidence] = evidence_of(diarized(diarizer, dialogue))
    scene = diarizer._method.scene(evidence)
    bob = ((evidence.spans[:, 0] > 4.5) & (evidence.spans[:, 1] < 9)).astype(int)

    def for_the_first(choice):
        return np.where(choice.candidates == 0, 3, 0).astype(np.float32)

    assert np.array_equal(resegment(scene, bob, for_the_first, firm=1).argmax(axis=1), bob)
    assert not resegment(scene, bob, for_the_first, firm=10).argmax(axis=1).any()


@pytest.mark.parametrize("seed", range(12))
def test_people_who_share_a_telephone_line_stay_apart_among_others(diarizer, seed):
    mix = conversation(4, seed)
    samples, line, callers = mix.samples.copy(), telephone(mix.samples), sorted(mix.speakers)[:2]
    for turn in mix.turns:
        if turn.speaker in callers:
            span = slice(int(turn.start * RATE), int(turn.end * RATE))
            samples[span] = line[span]
    result = diarized(diarizer, samples)

    def label_of(person):
        own = [turn for turn in mix.turns if turn.speaker == person]
        heard = Counter()
        for said, found in product(own, result.turns):
            heard[found.speaker] += max(0, min(said.end, found.end) - max(said.start, found.start))
        return max(heard, key=heard.get)

    labels = [label_of(person) for person in mix.speakers]
    assert [labels.count(label_of(caller)) for caller in callers] == [1, 1]
    assert len(diarized(diarizer, mix.samples).speakers) <= len(result.speakers) <= 4


@pytest.mark.parametrize("change", ["echo", "noise", "level"])
def test_one_person_stays_one_when_the_sound_changes(diarizer, change):
    rng = np.random.default_rng(0)
    tail = rng.standard_normal(6400) * np.logspace(0, -3, 6400)
    changed = {
        "echo": lambda x: signal.fftconvolve(x, np.r_[1, 0.8 * tail / np.linalg.norm(tail)]),
        "noise": lambda x: x + 0.015 * rng.standard_normal(len(x)),
        "level": lambda x: 0.05 * x,
    }[change]
    for reader in READERS[:4]:
        before, after = np.array_split(said(reader), 2)
        assert len(diarized(diarizer, before, changed(after)).speakers) == 1


def test_a_tune_is_nobody(diarizer):
    before, after, false = said(READERS[0]), said(READERS[1]), 0
    for seed in range(6):
        music = tune(15 * RATE, np.random.default_rng(seed))
        result = diarized(diarizer, before, telephone(0.05 / music.std() * music), after)
        assert len(result.speakers) == 2
        start = len(before) / RATE
        false += sum(max(0, min(t.end, start + 15) - max(t.start, start)) for t in result.turns)
    assert false < 0.05 * 6 * 15


def test_a_stray_voice_is_not_confidently_someone_elses(diarizer):
    mix = conversation(2, 0)
    end = len(mix.samples) / RATE
    for reader in set(READERS) - mix.speakers:
        result = diarized(diarizer, mix.samples, said(reader)[RATE : 3 * RATE])
        stray = max((t for t in result.turns if t.end > end), key=lambda turn: turn.duration)
        assert stray.doubtful or stray.speaker not in {
            t.speaker for t in result.turns if t.end < end
        }


def test_reclustering_takes_a_distance(diarizer, dialogue):
    result = diarizer.diarize(dialogue, sample_rate=RATE)
    counts = [len(result.recluster(cluster_distance=d).speakers) for d in (0.05, 0.6, 0.999)]
    assert counts[0] > counts[1] == 2 >= counts[2]
    fresh = vd.diarize(dialogue, sample_rate=RATE, cluster_distance=0.05)
    assert result.recluster(cluster_distance=0.05) == fresh
    with pytest.raises(vd.InputError, match="between 0 and 1"):
        result.recluster(cluster_distance=2)
