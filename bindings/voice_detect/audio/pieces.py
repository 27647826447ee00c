"""Cutting a stream into pieces that a network can take."""

from collections.abc import Iterable, Iterator

import numpy as np

from .track import Samples


def pieces(blocks: Iterable[Samples], size: int, *, whole: int = 0) -> Iterator[Samples]:
    """Joins and cuts blocks along their last axis into pieces of `size` samples.

    The last piece takes the remainder, and so holds 0.5 to 1.5 times that. A stream of at most
    `whole` samples stays in one piece. How the stream came in blocks makes no difference.
    """
    held: list[Samples] = []
    count, longest = 0, size * 3 // 2
    limit = max(whole, longest)
    for block in blocks:
        held.append(block)
        count += block.shape[-1]
        if count > limit:
            rest, limit = np.concatenate(held, axis=-1), longest
            while rest.shape[-1] > limit:
                yield rest[..., :size]
                rest = rest[..., size:]
            held, count = [rest], rest.shape[-1]
    if count:
        yield np.concatenate(held, axis=-1) if len(held) > 1 else held[0]
