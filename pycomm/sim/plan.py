"""A schedule as each rank sees it, packed into arrays so that millions of messages fit in memory."""

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np

from pycomm.schedule import Round

MAX_LISTED = 2500  # messages


class Rounds(Protocol):
    """What a plan needs of a `Schedule`."""

    @property
    def ranks(self) -> int: ...
    @property
    def round_count(self) -> int: ...
    @property
    def messages(self) -> int: ...
    def rounds(self) -> Iterable[Round]: ...


class Plan:
    """Messages are numbered in the schedule's order. A step is what one rank does in one round."""

    def __init__(self, schedule: Rounds) -> None:
        self.ranks, self.rounds, self.messages = schedule.ranks, schedule.round_count, schedule.messages
        table = np.empty((5, self.messages), dtype=np.int64)
        reduces, filled = np.empty(self.messages, dtype=np.bool_), 0
        for number, round in enumerate(schedule.rounds()):
            part = table[:, filled : filled + len(round.source)]
            part[0] = number
            part[1:] = round.source, round.target, round.size, round.reduced
            reduces[filled : filled + len(round.source)] = round.reduces
            filled += len(round.source)
        # Plain Python numbers are far quicker than NumPy's. A list has them ready, and a memoryview is small.
        plain: Any = np.ndarray.tolist if self.messages <= MAX_LISTED else memoryview
        self.round, self.source, self.target, self.size, self.reduced = map(plain, table)
        self.reduces = plain(reduces)

        # Sort both ends of every message by rank and then by round. Being stable, it leaves sends first.
        rounds = max(self.rounds, 1)
        keys = (table[1:3] * rounds + table[0]).ravel()
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        self._messages: Sequence[int] = plain(order % max(self.messages, 1))
        self._starts = plain(np.append(starts, len(keys)))
        self._first = plain(np.searchsorted(keys[starts], np.arange(self.ranks + 1) * rounds))

    def steps(self, rank: int) -> range:
        """The numbers of the rank's steps, in order."""
        return range(self._first[rank], self._first[rank + 1])

    def first_message(self, rank: int) -> int:
        """The first that the rank has to do with, or -1."""
        step = self._first[rank]
        return self._messages[self._starts[step]] if step < self._first[rank + 1] else -1

    def messages_in(self, step: int) -> Sequence[int]:
        """The messages that the step sends, and then those that it receives."""
        return self._messages[self._starts[step] : self._starts[step + 1]]
