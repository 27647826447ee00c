"""What speaks for two clusters being one person: voices, spectra, sizes and turn-taking."""

import numpy as np

from ..arrays import Float32, Ints, Mask, unit
from ..models.frames import FRAME_SECONDS
from .clustering import group_sums
from .perceptron import Choice, level_off, rivals
from .scene import Clusters, ClusterSpectra, Scene
from .spectra import DETAIL, ENVELOPE, FINEST, squared_distances

Terms = dict[str, Float32]  # each broadcasts to [clusters, candidates]

_CANDIDATES = 4
_SENTENCE_SECONDS = 4
_LONGEST_FITTED = 900  # seconds of speech
_BLOCK = 128  # clusters compared with all segments at a time


def merge_choice(scene: Scene, labels: Ints, traits: Float32) -> Choice:
    """For each cluster: which of the closest larger ones is the same person?

    `traits` is [segments, 2]: their clarity, and how much they are like music.
    """
    clusters = Clusters(scene, labels)
    products = scene.scaled(clusters.centres @ clusters.centres.T)
    np.fill_diagonal(products, 0)
    cosines = products / np.sqrt(np.outer(clusters.squares, clusters.squares))
    rank = np.argsort(np.argsort(clusters.seconds, kind="stable"))
    own, larger = np.arange(len(rank))[:, None], rank[:, None] < rank
    theirs = np.argsort(np.where(larger, -cosines, np.inf), axis=1)[:, :_CANDIDATES]
    at, reliability = (own, theirs), clusters.reliability
    raw = unit(clusters.mean(scene.vectors if scene.settings.centre else scene.raw))
    cleanness, reach = np.vecdot(raw, unit(clusters.centres)), _reach(scene, clusters)
    heft = np.square(clusters.seconds / (clusters.seconds + 5))  # a small cluster is hardly a voice
    clarity, music = clusters.mean(traits).T[..., None]

    # A long recording counts as a sample of itself, of a length that the fit has seen. What a
    # person says in a few sentences is never thinned out.
    speech = min(float(scene.seconds.sum()), _LONGEST_FITTED)
    share = speech / scene.seconds.sum()
    kept = share + (1 - share) * np.minimum(2 * _SENTENCE_SECONDS / clusters.seconds, 1)
    seconds = clusters.seconds * kept

    terms = {
        "cosine": 3 * cosines[at] - 1.5,
        "similarity": 3 * products[at] / reliability[own] / reliability[theirs] - 1.5,
        "raw_cosine": 3 * scene.scaled(np.vecdot(raw[own], raw[theirs])) - 1.5,
        "reach": 4 * reach[at] - 1.5,
        "their_reach": 4 * reach.T[at] - 1.5,
        "rival": 3 * rivals(cosines[at], cosines) - 1,
        "their_other_voices": 5 * _others(cosines, heft, theirs) - 1.5,
        "larger_voices": 2 * np.log1p(larger @ heft)[own] - 2,
        # Strangers are more alike on a poor channel, which compensation takes more from.
        "cleanness": 6 * cleanness[own] - 5,
        "their_cleanness": 6 * cleanness[theirs] - 5,
        "cohesion": 3 * clusters.cohesion[own] - 2.5,
        "their_cohesion": 3 * clusters.cohesion[theirs] - 2.5,
        "brevity": 2 * level_off(seconds, 1)[own],
        "seconds": level_off(seconds, 8)[own],
        "share": 4 * np.sqrt(seconds / speech)[own] - 1,
        "their_share": 3 * np.sqrt(seconds / speech)[theirs] - 2,
        "all_speech": level_off(speech, 120),
        "overlap": level_off(share * scene.seconds @ (scene.segments.counts == 2), 1),
        "segment_length": 2 * clusters.length[own] - 2,
        "their_segment_length": 2 * clusters.length[theirs] - 2,
        "clarity": 5 * clarity - 4,
        "nonspeech": music,
        **_spectral_terms(ClusterSpectra(scene, labels), theirs, larger),
        **_link_terms(scene, labels, theirs, kept[:, None]),
        **_time_terms(scene, labels, clusters, theirs),
    }
    return Choice("merging", scene.segments, labels, theirs, larger[at], terms)


def _link_terms(scene: Scene, labels: Ints, theirs: Ints, kept: Float32) -> Terms:
    weights = np.sqrt(scene.seconds)[:, None]

    def total(columns: Float32) -> Float32:
        return group_sums(columns * weights, labels) * kept

    # Column 0 holds the links within the cluster.
    pairs = np.column_stack([np.arange(len(theirs)), theirs])
    speaks = labels[scene.neighbours, None] == pairs[labels, None]
    links = {name: total(link) for name, link in scene.linked(speaks, scene.links).items()}
    size = total(np.ones_like(weights))
    turns, alternations = (each * kept for each in _turn_taking(scene, labels, theirs))
    same, other = links["far_must_link"][:, 1:], links["far_cannot_link"][:, 1:]

    # How often the two follow each other, against how often they would by chance.
    beside, around = (k["touching"] + k["answers"] - k["parted"] for k in (links, scene.links))
    edges = total(around.sum(axis=1, keepdims=True))
    outer = (edges - beside[:, :1]).clip(0)
    expected = outer * outer[theirs, 0] / (outer.sum() - outer + 1)
    return {
        "link_balance": 2 * (same - other) / (same + other + 1),
        "turns": level_off(turns, 4),
        # Some of these come by chance, the more the longer a cluster is.
        "alternations": level_off(alternations, 1.5 + turns / 8),
        **{
            k: level_off(links[k][:, 1:], 2 + size / 10)
            for k in ("must_link", "touching", "parted", "answers")
        },
        "nearby": links["nearby"][:, 1:] / size,
        **{f"own_{k}": links[k][:, :1] / size for k in ("answers", "nearby")},
        "their_answers": 2 * (links["answers"] / size)[theirs, 0],
        "adjacency": np.log((beside[:, 1:].clip(0) + 1) / (expected + 1)),
        "scattering": 2 * outer / (edges + 1) - 1,
    }


def _time_terms(scene: Scene, labels: Ints, clusters: Clusters, theirs: Ints) -> Terms:
    """Whether the two are heard in the same part of the recording."""
    times = (scene.segments.spans.mean(axis=1, keepdims=True) * FRAME_SECONDS).astype(np.float32)
    means = clusters.mean(times)
    variances = clusters.mean(np.square(times - means[labels]))
    apart = np.square(means - means[theirs, 0])
    return {
        "time_apart": 2 * level_off(apart, variances + variances[theirs, 0] + 1),
        "time_spread": 2 * level_off(variances, variances[theirs, 0] + 1),
    }


def _spectral_terms(heard: ClusterSpectra, theirs: Ints, larger: Mask) -> Terms:
    own = np.arange(len(theirs))[:, None]
    at, noise = (own, theirs), 1 / heard.looks[own] + 1 / heard.looks
    whole, envelope, detail = (
        squared_distances(heard.means[:, part], heard.means[:, part]) - noise
        for part in (slice(None), ENVELOPE, DETAIL)
    )
    nearness = np.where(larger, 5 - np.arcsinh(2 * whole.clip(-1)), 0).clip(0)
    finest = unit(heard.means[:, FINEST])
    cosines, strength = finest @ finest.T, np.log(np.square(heard.means[:, DETAIL]).mean(1) + 0.01)
    return {
        "spectral_surprise": 3 * level_off(whole[at] / noise[at] + 1, 3),
        "spectral_rival": 3 - rivals(nearness[at], nearness),
        "envelope_distance": np.arcsinh(2 * envelope[at].clip(-1)) - 1,
        "detail_distance": np.arcsinh(2 * detail[at].clip(-1)) - 1,
        "detail": strength[own] + 2,
        "their_detail": strength[theirs] + 2,
        "finest_cosine": 3 * cosines[at] - 1,
        "finest_rival": 3 * rivals(cosines[at], cosines * larger) - 1,
        "spread": 2 * np.log(heard.spread)[own],
        "their_spread": 2 * np.log(heard.spread)[theirs],
    }


def _reach(scene: Scene, clusters: Clusters) -> Float32:
    """[clusters, clusters]: a soft maximum of the cosines of one's segments with the other."""
    centres = np.array_split(unit(clusters.centres), 1 + len(clusters.centres) // _BLOCK)
    means = [clusters.mean(np.exp(12 * scene.scaled(scene.vectors @ each.T))) for each in centres]
    return np.asarray(np.log(np.hstack(means) + 1e-9) / 12)


def _others(cosines: Float32, heft: Float32, theirs: Ints) -> Float32:
    """Each candidate's mean cosine with the sizeable clusters outside the pair, or else 0.3."""
    total = (cosines @ heft)[theirs] - np.take_along_axis(cosines, theirs, axis=1) * heft[:, None]
    count = (heft.sum() - heft[:, None] - heft[theirs]).clip(0)
    return np.asarray((total + 0.15) / (count + 0.5))


def _turn_taking(scene: Scene, labels: Ints, theirs: Ints) -> tuple[Float32, Float32]:
    """How many turns each cluster takes, and before how many each candidate has spoken anew.

    Two people alternate all the time, while one person's line or room changes once.
    """
    n, rows = len(labels), np.flatnonzero(labels >= 0)
    keys = np.sort(labels[rows] * n + rows)
    labels, rows = np.divmod(keys, n)
    previous = np.where(np.diff(labels, prepend=-1), -1, np.roll(rows, 1))[:, None]
    firsts, rows = theirs[labels] * n, rows[:, None]
    latest = keys[np.searchsorted(keys, firsts + rows) - 1] - firsts
    trust = scene.reliability(scene.weights) ** 2  # a short segment may be in the wrong cluster
    anew = ((previous < latest) & (latest < rows)) * trust[latest.clip(0, n - 1)]
    turns = (rows - previous > 1) * trust[rows] ** 2
    return group_sums(turns, labels), group_sums(anew * trust[rows], labels)
