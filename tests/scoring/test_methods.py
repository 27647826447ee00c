"""AS-norm, PLDA and calibration, each against its definition written out the slow way."""

import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import voice_detect as vd
from voice_detect.scoring.calibration import Impostors
from voice_detect.scoring.decision import DecisionPolicy
from voice_detect.scoring.embeddings import UNKNOWN_MODEL, ModelIdentity

ONE, OTHER = ModelIdentity("one", "1"), ModelIdentity("other", "2")


def speakers(seed, count=60, clips=6, dimensions=12):
    """Voices that differ in the first half of the dimensions, and noise mostly in the second."""
    random = np.random.default_rng(seed)
    half = np.arange(dimensions) < dimensions // 2
    centres = random.normal(size=(count, dimensions)) * np.where(half, 1, 0.1)
    noise = random.normal(size=(count * clips, dimensions)) * np.where(half, 0.2, 1)
    labels = np.repeat(np.arange(count), clips)
    return centres[labels] + noise + 1, labels


@pytest.mark.parametrize("size", [2, 3, 99, 100, 101, 400])
@pytest.mark.parametrize("with_plda", [False, True])
def test_as_norm_is_the_mean_of_two_z_scores(size, with_plda):
    a, b, *cohort = np.random.default_rng(size).normal(size=(size + 2, 12))
    plda = vd.Plda.fit(*speakers(0)) if with_plda else None
    base = vd.Scorer(plda=plda).score
    tops = [sorted(base(side, each) for each in cohort)[-100:] for side in (a, b)]
    expected = np.mean([(base(a, b) - np.mean(top)) / np.std(top, ddof=0) for top in tops])
    scorer = vd.Scorer(cohort=vd.Cohort(cohort), plda=plda)
    assert scorer.score(a, b) == scorer.score(b, a) == pytest.approx(expected, rel=1e-9)
    rows = scorer.prepare([a, b])
    assert scorer.table(rows, rows)[0, 1] == pytest.approx(expected, rel=1e-9)


def test_a_cohort_without_spread_meets_the_floor():
    scorer = vd.Scorer(cohort=vd.Cohort([[0, 1], [0, 2]]))
    assert scorer.score([1, 0], [1, 0]) == pytest.approx(1e6)


def test_unusable_cohorts_are_refused(tmp_path):
    with pytest.raises(vd.InputError, match="at least 2"):
        vd.Cohort([[1, 2]])
    with pytest.raises(vd.InputError, match="3 dimensions"):
        vd.Scorer(cohort=vd.Cohort(np.eye(3))).score([1, 0], [0, 1])
    vd.Embeddings(["a", "b"], np.eye(2), "one", "1", False).save(path := tmp_path / "c.npz")
    with pytest.raises(vd.ModelError, match=r"c\.npz: made with one, not other"):
        DecisionPolicy(OTHER, cohort=path)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(vd.InputError, match=r"c\.npz: not a NumPy file"):
        vd.Cohort.load(path)


def test_plda_scores_are_the_two_covariance_likelihood_ratio():
    vectors, labels = speakers(1)
    plda = vd.Plda.fit(vectors, labels)
    between, total = np.diag(plda.psi), np.diag(plda.psi + 1)
    joint = multivariate_normal(cov=np.block([[total, between], [between, total]]))
    for pair in vectors[[0, 1]], vectors[[0, 50]]:
        points = plda.transform(pair)
        expected = (
            joint.logpdf(points.ravel()) - multivariate_normal(cov=total).logpdf(points).sum()
        )
        assert vd.Scorer(plda=plda).score(*pair) == pytest.approx(expected)


def test_a_fitted_plda_whitens_speakers_and_beats_cosine_on_new_ones():
    plda = vd.Plda.fit(*speakers(2, count=400))
    vectors, labels = speakers(3, count=200)
    points = plda.transform(vectors).reshape(200, 6, -1)
    assert points.var(axis=1, ddof=1).mean(axis=0) == pytest.approx(1, abs=0.25)
    assert points.mean(axis=1).var(axis=0) == pytest.approx(plda.psi + 1 / 6, rel=0.35)
    pairs = np.triu_indices(300, 1)

    def eer(scorer):
        rows = scorer.prepare(vectors[:300])
        return vd.error_rates(scorer.table(rows, rows)[pairs], np.equal(*labels[[*pairs]])).eer

    assert eer(vd.Scorer(plda=plda)) < eer(vd.Scorer()) / 3


def test_a_plda_can_be_fitted_with_fewer_vectors_than_dimensions():
    vectors, labels = speakers(4, count=5, clips=2, dimensions=64)
    assert np.isfinite(vd.Scorer(plda=vd.Plda.fit(vectors, labels)).score(*vectors[:2]))


@pytest.mark.parametrize("labels", [[0] * 4, [0, 1, 2, 3], [0, 0, 1]])
def test_a_plda_needs_speakers_and_repeats(labels):
    with pytest.raises(vd.InputError):
        vd.Plda.fit(np.eye(4), labels)


def test_a_saved_plda_keeps_its_scores_and_its_model(tmp_path):
    plda = vd.Plda.fit(*speakers(5), origin=ONE)
    plda.save(path := tmp_path / "mine.npz")
    assert DecisionPolicy(ONE, plda=path).scorer.method == vd.Scorer(plda=plda).method
    with pytest.raises(vd.ModelError, match="made with one, not other"):
        DecisionPolicy(OTHER, plda=path)
    np.savez(path, **{**np.load(path), "plda_version": 2})
    with pytest.raises(vd.InputError, match="version"):
        vd.Plda.load(path)


def test_pyannotes_plda_takes_only_raw_vectors_of_its_model(shared):
    folder = shared / "models" / "community-1-plda"
    a, b = np.load(folder / "xvec_transform.npz"), np.load(folder / "plda.npz")
    raw = np.random.default_rng(0).normal(size=(3, 256)) / 5
    inner = 128**0.5 * vd.normalize(16 * vd.normalize(raw - a["mean1"]) @ a["lda"] - a["mean2"])
    for path in folder, folder / "plda.npz", folder / "xvec_transform.npz":
        plda = DecisionPolicy(ModelIdentity("resnet34", "r"), plda=path).scorer.plda
        assert plda.transform(raw) == pytest.approx((inner - b["mu"]) @ b["tr"].T)
    with pytest.raises(vd.InputError, match="raw vectors"):
        plda.transform(vd.normalize(raw).astype(np.float32))
    for origin in (
        ModelIdentity("campplus", "c"),
        ModelIdentity("resnet34.gguf", "own"),
        UNKNOWN_MODEL,
    ):
        with pytest.raises(vd.ModelError, match="only resnet34"):
            DecisionPolicy(origin, plda=folder)


@pytest.mark.parametrize("gap", [0, 2, 30])
@pytest.mark.parametrize("true_pairs", [3, 200])
def test_logistic_calibration_minimises_its_loss(gap, true_pairs):
    same = np.arange(400) < true_pairs
    scores = 50 * (np.random.default_rng(gap).normal(size=400) + gap * same) - 7
    standard = (scores - scores.mean()) / scores.std()

    def loss(w):
        logits = w[0] * standard + w[1]
        return np.mean(np.logaddexp(0, logits) - same * logits) + 1e-4 / 2 * w[0] ** 2

    w = minimize(loss, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-15}).x
    fitted = vd.Logistic.fit(scores, same)
    assert fitted == vd.Logistic.fit(scores, same)
    expected = 1 / (1 + np.exp(-w[0] * standard - w[1]))
    assert list(map(fitted.probability, scores)) == pytest.approx(expected, abs=1e-5)


def test_logistic_calibration_at_its_edges():
    assert vd.Logistic.fit([3, 3, 3, 3], [1, 0, 0, 0]).probability(9) == pytest.approx(0.25)
    assert list(map(vd.Logistic(10, 0).probability, [-1e300, 1e300])) == [0, 1]
    for labels in [1, 1], [0, 0], [0, 2], [0, 1, 1]:
        with pytest.raises(vd.InputError):
            vd.Logistic.fit([0.1, 0.9], labels)


def test_a_calibration_holds_for_its_model_and_method_alone(tmp_path):
    path = tmp_path / "cal.json"
    vd.Calibration(ONE, "cosine", 0.4, vd.Logistic(10, -4), Impostors(0.1, 0.1)).save(path)
    policy = DecisionPolicy(ONE, calibration=path)
    sides = policy.prepare([1, 0]), policy.prepare([0.4, np.sqrt(0.84)])
    assert np.ravel(policy.judge(*sides)[1:3]) == pytest.approx([0.4, 0])
    # One pair passes 3 deviations as rarely as the best of 100 passes 4.2.
    assert policy.judge(*sides, voices=100).thresholds == pytest.approx(0.1 + 0.42, abs=0.001)
    assert policy.judge(*sides, threshold=0, voices=100).thresholds == 0
    with pytest.raises(vd.ModelError, match=r"cal\.json: made with one"):
        DecisionPolicy(OTHER, calibration=path)
    with pytest.raises(vd.InputError, match="same `cohort=`"):
        DecisionPolicy(ONE, calibration=path, cohort=vd.Cohort(np.eye(2)))
    good = json.loads(path.read_text())
    for change in (
        {"calibration_version": 3},
        {"threshold": np.nan},
        {"threshold": 1e308},
        {"logistic": []},
    ):
        path.write_text(json.dumps(good | change))
        with pytest.raises(vd.InputError, match=r"cal\.json"):
            vd.Calibration.load(path)
