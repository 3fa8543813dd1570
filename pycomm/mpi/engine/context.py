"""What the ranks of one communicator share."""

from collections.abc import Hashable, Sequence
from typing import Any

from pycomm.sim.matching import Mailbox


class Context:
    """Messages and collectives in one context never meet those in another."""

    def __init__(self, world_ranks: Sequence[int]) -> None:
        self.world_ranks = world_ranks  # each member's number in COMM_WORLD
        self.rank_of = {world_rank: rank for rank, world_rank in enumerate(world_ranks)}
        self.mailboxes: dict[int, Mailbox[Any]] = {rank: Mailbox() for rank in world_ranks}
        self.collectives: dict[Hashable, Any] = {}  # each `Collective` that some rank has yet to call
        self.turns: dict[int, list[Any]] = {}  # the first n-th collective call, and how many have made theirs
        self.subgroups: dict[Hashable, Context] = {}  # where the callers of Create_group meet
        self.disordered = self.revoked = False
