"""Deciding how many people speak: make too many groups, then drop and merge the doubtful ones."""

import numpy as np

from ..networks.frames import Floats, Ints
from .clustering import agglomerate, group_sums, one_hot
from .context import Context
from .counts import SpeakerCount
from .likeness import Likeness

_STRICTER = 0.1  # similarity above the boundary at which the first grouping stops
_TWIN_MARGIN = 0.2  # similarity above the boundary at which two groups are surely one person
_OFFSHOOT = 0.04  # similarity added for each factor of e between two groups' lengths
_MOST_GROUPS = 256
_BRIEF = 1.0  # seconds; coughs and laughs this short resemble each other more than their owners
_SECONDS_PER_NAT = 200  # of speech, for each further unit of log odds that a speaker must gain
_ENOUGH_OVERLAP = 8.0  # seconds


def census(likeness: Likeness, context: Context, seeds: Ints, count: SpeakerCount) -> Ints:
    """A group for each of the pieces `seeds`, and -1 for the other pieces."""
    labels = _first_groups(likeness, seeds, 1 if count.least == 1 else 4 * count.least)
    return _settle(likeness, context, labels, count)


def _first_groups(likeness: Likeness, seeds: Ints, least: int) -> Ints:
    labels = np.full(len(likeness.vectors), -1)
    labels[seeds] = agglomerate(
        likeness.vectors[seeds] / likeness.clarity[seeds, None],
        likeness.mass[seeds],
        likeness.boundary + _STRICTER,
        least=least,
        most=max(_MOST_GROUPS, least),
    )
    return labels


def _settle(likeness: Likeness, context: Context, labels: Ints, count: SpeakerCount) -> Ints:
    # The longer the recording, the more odd pieces it holds, so the more a speaker must show.
    speech = float(likeness.seconds.sum())
    # People talking over each other are a sign of company, and lower that price.
    company = 1 + min(likeness.overlapped, _ENOUGH_OVERLAP)
    price = np.log1p(speech / company) + speech / _SECONDS_PER_NAT
    while (groups := int(labels.max()) + 1) > count.least:
        sums = likeness.sums(labels)
        gains, fallback = _gains(likeness, context, labels, sums)
        similarities = likeness.similarities(labels, sums)
        # A small group that resembles a large one is likelier its odd moments than another person.
        sizes = np.log(group_sums(likeness.seconds, labels))
        similarities += _OFFSHOOT * np.maximum(sizes - sizes[:, None], 0)
        np.fill_diagonal(similarities, -np.inf)
        twins = similarities.argmax(axis=1)

        # A group stands when both of its claims reach 1: it is needed, and it is nobody's twin.
        needed = gains / price
        distinct = 1 + (likeness.boundary - similarities.max(axis=1)) / _TWIN_MARGIN
        claims = np.minimum(needed, distinct)
        doubtful = np.argsort(claims, kind="stable")[: np.count_nonzero(claims < 1)]
        if not len(doubtful):
            if groups == count.clamp(groups):
                break
            doubtful, distinct = np.argsort(gains)[:1], np.full(groups, np.inf)

        # Several go in one round, for speed, as long as none affects another.
        gone: set[int] = set()
        grown: set[int] = set()
        for group in doubtful[: (groups - count.least + 1) // 2].tolist():
            members = np.flatnonzero(labels == group)
            is_twin = distinct[group] < needed[group]
            heirs = np.full(len(members), twins[group]) if is_twin else fallback[members]
            taking = set(heirs.tolist())
            if group not in grown and not taking & (gone | grown if is_twin else gone):
                labels[members] = heirs
                gone.add(group)
                grown |= taking
        labels[labels >= 0] = np.unique(labels[labels >= 0], return_inverse=True)[1]
    return labels


def _gains(likeness: Likeness, context: Context, labels: Ints, sums: Floats) -> tuple[Floats, Ints]:
    """The log odds that would be lost without each group, and where each piece would then go."""
    odds = likeness.log_odds(labels, sums)
    elsewhere = odds + context.votes(one_hot(labels, len(sums)))
    members = np.flatnonzero(labels >= 0)
    groups = labels[members]
    elsewhere[members, groups] = -np.inf
    fallback = elsewhere.argmax(axis=1)
    margins = odds[members, groups] - elsewhere[members, fallback[members]]

    brief = likeness.seconds[members] < _BRIEF
    gains = np.zeros(len(sums), np.float32)
    np.maximum.at(gains, groups[brief], margins[brief])  # so only the best of them counts
    return gains + group_sums(np.where(brief, 0, margins), groups), fallback
