"""Errors pooled over five seeded mixes of each scene, with no collar and overlap included.

Each bound leaves room above the worst of four such pools (seeds 0 to 19), so that no seed is a
chosen one. Most of the DER is pauses on which the VAD and the labels' energy rule differ; the
confusion and the counts are what judge the clustering.
"""

from functools import cache

import pytest

import voice_detect as vd
from mixes import RATE, SCENES

SEEDS = range(5)


@cache
def diarized(scene, clustering):
    """(mix, result) for each seed."""
    with vd.Diarizer(clustering=clustering, threads=1) as diarizer:
        mixes = map(SCENES[scene], SEEDS)
        return [(mix, diarizer.diarize(mix.samples, sample_rate=RATE)) for mix in mixes]


def pooled(pairs):
    return sum((vd.score_turns(mix.turns, result) for mix, result in pairs), vd.DiarizationErrors())


@pytest.mark.parametrize(
    ("scene", "clustering", "der", "confusion", "miscounted"),
    [
        ("monologue", None, 0.30, 0.03, 1),
        ("call", None, 0.16, 0.03, 1),
        ("call", "spectral", 0.16, 0.03, 1),
        ("telephone", None, 0.17, 0.04, 1),
        ("overlap", None, 0.27, 0.12, 2),
        ("meeting", None, 0.16, 0.08, 2),
    ],
)
def test_errors_and_speaker_counts(scene, clustering, der, confusion, miscounted):
    pairs = diarized(scene, clustering)
    errors = pooled(pairs)
    assert errors.confusion / errors.speech <= confusion
    assert errors.der <= der
    off_by = [abs(len(result.speakers) - len(mix.speakers)) for mix, result in pairs]
    assert max(off_by) <= 1 and sum(off_by) <= miscounted


def test_a_known_count_leaves_little_confusion():
    pairs = diarized("meeting", None)
    errors = pooled((mix, result.recluster(speakers=len(mix.speakers))) for mix, result in pairs)
    assert errors.confusion / errors.speech <= 0.03


def test_second_speakers_recover_much_of_the_overlap():
    pairs = diarized("overlap", None)
    one_at_a_time = pooled((mix, result.exclusive) for mix, result in pairs)
    assert pooled(pairs).missed <= 0.65 * one_at_a_time.missed
