"""Which worker takes which rows."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from ._host import Block, Piece


def place(
    blocks: Sequence[Block], holders: Sequence[Collection[str]], threads: Mapping[str, int]
) -> dict[str, list[Piece]]:
    """Each worker's pieces. Every round waits for the slowest worker, so each gets rows in
    proportion to its threads: first those of the chunks that it already holds."""
    workers = sorted(threads)
    shares = np.cumsum([0, *(threads[worker] for worker in workers)])
    quotas = np.diff(shares * sum(block.rows for block in blocks) // shares[-1])
    room = dict(zip(workers, quotas.tolist(), strict=True))
    placed = [0] * len(blocks)
    pieces: dict[str, list[Piece]] = {}
    for at_home in (True, False):
        for chunk, block in enumerate(blocks):
            for worker in sorted(room.keys() & holders[chunk]) if at_home else workers:
                start = placed[chunk]
                if count := min(room[worker], block.rows - start):
                    piece = Piece(chunk, start, start + count, block.checksum)
                    pieces.setdefault(worker, []).append(piece)
                    room[worker] -= count
                    placed[chunk] += count
    return {worker: sorted(own) for worker, own in pieces.items()}
