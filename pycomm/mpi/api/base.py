"""What every part of a communicator needs: who it is, and checks of the usual arguments."""

from typing import Any

from pycomm.mpi.api.attributes import WithHints
from pycomm.mpi.api.handles import integer
from pycomm.mpi.engine.buffer import PICKLE, Buffer
from pycomm.mpi.engine.calls import current, require_mpi
from pycomm.mpi.engine.errors import Code, misuse
from pycomm.mpi.engine.rank import Membership, running
from pycomm.mpi.engine.typemap import BYTES
from pycomm.mpi.engine.world import World, turn

MAX_TAG = (1 << 29) - 1  # as in MPICH; the standard promises only 32,767


def member_of(comm: "CommBase", caller: Any = turn) -> Membership:
    """The calling rank's place in a communicator.

    Outside a `call`, which has refused other threads already, the `caller` must be the slower `running`.
    """
    member: Any = comm._handle
    # All ranks share the objects COMM_WORLD and COMM_SELF, which only name an attribute of the rank.
    if member == "everyone":
        member = (caller.rank or current()).everyone
    elif member == "alone":
        member = current().alone
    if member is None or member.freed:
        require_mpi(current(), "A communicator's method")
        raise misuse(Code.ERR_COMM, "it is COMM_NULL, or has been freed.")
    return member  # type: ignore[no-any-return]


class CommBase(WithHints):
    _family = "Comm"

    @property
    def _member(self) -> Membership:
        return member_of(self, running)

    _object = _member

    def _plain(self, member: Membership | None) -> Any:
        """A new communicator, of the class that Split and the like return."""
        return self._of(member)

    def Get_rank(self) -> int:
        return member_of(self, running).rank

    def Get_size(self) -> int:
        return member_of(self, running).size

    rank, size = property(Get_rank), property(Get_size)


def checked_rank(member: Membership, rank: Any, role: str, code: Code = Code.ERR_RANK) -> int:
    number = rank if type(rank) is int else integer(rank)
    if not 0 <= number < member.size:
        raise misuse(code, f"the {role} is {number}, but the ranks go from 0 to {member.size - 1}.")
    return number


def checked_root(member: Membership, root: Any) -> int:
    return checked_rank(member, root, "root", Code.ERR_ROOT)


def checked_tag(tag: Any) -> int:
    number = tag if type(tag) is int else integer(tag)
    if not 0 <= number <= MAX_TAG:
        raise misuse(Code.ERR_TAG, f"it is {number}, but tags go from 0 to {MAX_TAG}.")
    return number


def pack(value: Any) -> Buffer:
    data = (running.rank or current()).dumps(value)
    return Buffer(data, len(data), BYTES, PICKLE)


def unpack(buffer: Buffer) -> Any:
    return (running.rank or current()).loads(buffer.memory)


def node_of(world: World, world_rank: int) -> int:
    placement = getattr(world.network.model, "placement", None)
    return int(placement.node(world_rank)) if placement else 0
