"""Verification and identification at the default thresholds, always across chapters."""

from itertools import combinations

import pytest

import voice_detect as vd
from mixes import RATE, telephone, utterances


@pytest.fixture(scope="module")
def verifier():
    return vd.Verifier(threads=1)


@pytest.fixture(scope="module", params=["wideband", "telephone"])
def voiceprints(request, verifier):
    """Two for each reader."""
    channel = telephone if request.param == "telephone" else lambda samples: samples
    return {
        reader: [verifier.voiceprint(channel(clip), sample_rate=RATE) for clip in clips]
        for reader, clips in utterances().items()
    }


def test_verification(verifier, voiceprints):
    labelled = [(reader, each) for reader, pair in voiceprints.items() for each in pair]
    targets, impostors = [], []
    for (one, enrolment), (other, test) in combinations(labelled, 2):
        (targets if one == other else impostors).append(verifier.verify_vectors(enrolment, test))
    assert (len(targets), len(impostors)) == (8, 112)
    assert sum(trial.same_speaker for trial in targets) >= 6
    assert sum(trial.same_speaker for trial in impostors) <= 1
    scores = [trial.score for trial in targets + impostors]
    assert vd.error_rates(scores, [True] * 8 + [False] * 112).eer <= 0.05


def test_open_set_identification(voiceprints):
    """Each chapter is enrolled in turn, and each reader is left out in turn as the impostor."""
    registry, answers, impostors = vd.Registry(threads=1), [], []
    for enrolled, tested in (0, 1), (1, 0):
        gallery = {reader: [pair[enrolled]] for reader, pair in voiceprints.items()}
        for reader, pair in voiceprints.items():
            registry.enroll_vectors(gallery, existing="replace")
            answers.append((reader, registry.identify_vector(pair[tested]).name))
            registry.remove(reader)
            impostors.append(registry.identify_vector(pair[tested]).name)
    assert all(name in (reader, None) for reader, name in answers)
    assert sum(name == reader for reader, name in answers) >= 10  # of 16
    assert sum(name is not None for name in impostors) <= 1
