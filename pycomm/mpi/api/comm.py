"""Communicators: making them and comparing them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, NoReturn, Self

from pycomm.mpi.api.base import MAX_TAG, node_of
from pycomm.mpi.api.collectives import Collectives
from pycomm.mpi.api.group import CONGRUENT, IDENT, Group
from pycomm.mpi.api.handles import integer
from pycomm.mpi.api.object_collectives import ObjectCollectives
from pycomm.mpi.api.point_to_point import PointToPoint
from pycomm.mpi.api.probes import Probes
from pycomm.mpi.api.topologies import CART, Grid
from pycomm.mpi.api.ulfm import FaultTolerance
from pycomm.mpi.api.unsupported import lacking
from pycomm.mpi.engine.calls import call, current
from pycomm.mpi.engine.collective import Collective, CollectiveOp, Contribution
from pycomm.mpi.engine.context import Context
from pycomm.mpi.engine.errors import Code, NotSupported, misuse
from pycomm.mpi.engine.operation import ANY_SOURCE, UNDEFINED
from pycomm.mpi.engine.patterns import standard
from pycomm.mpi.engine.rank import Membership

COMM_TYPE_SHARED = 1
TAG_UB, IO, WTIME_IS_GLOBAL, UNIVERSE_SIZE, APPNUM = range(1, 6)
_ATTRIBUTES = {TAG_UB: MAX_TAG, IO: ANY_SOURCE, WTIME_IS_GLOBAL: 1, APPNUM: 0, UNIVERSE_SIZE: None}


def _contexts(collective: Collective) -> dict[int, Context]:
    """A new context for each colour, with its ranks in order of key."""
    groups = defaultdict(list)
    for colour, _, rank in sorted((*said[:2], rank) for rank, said in enumerate(collective.details())):
        groups[colour].append(collective.context.world_ranks[rank])
    return {colour: collective.world.new_context(ranks) for colour, ranks in groups.items()}


@lacking(
    "Spawn Spawn_multiple Accept Connect Join Create_intercomm Create_from_group Idup Idup_with_info "
    "Create_errhandler Call_errhandler Attach_buffer Detach_buffer Flush_buffer Iflush_buffer Psend_init "
    "Precv_init Iagree Ishrink Barrier_init Bcast_init Gather_init Gatherv_init Scatter_init Scatterv_init "
    "Allgather_init Allgatherv_init Alltoall_init Alltoallv_init Alltoallw_init Reduce_init Allreduce_init "
    "Reduce_scatter_init Reduce_scatter_block_init Scan_init Exscan_init"
)
class Comm(PointToPoint, Probes, Collectives, ObjectCollectives, FaultTolerance):
    def _split(
        self, colour: int, key: int, topology: Any = None, joined: Callable[[list[Any]], Any] | None = None
    ) -> Membership | None:
        """If each rank has only a part of the `topology`, `joined` makes the whole from the list of those."""
        member = self._member
        pattern = standard(member.owner.world, "allgather", member.size, 8)
        collective = CollectiveOp(member, Contribution(pattern, detail=(colour, key, topology))).wait()
        if colour == UNDEFINED:
            return None
        if joined is not None:
            topology = collective.once("topology", lambda: joined([said[2] for said in collective.details()]))
        context = collective.once("contexts", lambda: _contexts(collective))[colour]
        made = Membership(member.owner, context, "", topology)
        member.owner.unfreed[made] = "communicator", member.owner.site
        return made

    @call
    def Dup(self, info: Any = None) -> Self:
        duplicate = self._of(self._split(0, 0, self._member.topology))
        self._copy_attributes(duplicate)
        duplicate.Set_info(info)
        return duplicate

    @call
    def Split(self, color: int = 0, key: int = 0) -> Any:
        if integer(color) < 0 and color != UNDEFINED:
            raise misuse(Code.ERR_ARG, f"the colour is {color}, but must be at least 0, or MPI.UNDEFINED.")
        return self._plain(self._split(integer(color), integer(key)))

    @call
    def Split_type(self, split_type: int, key: int = 0, info: Any = None) -> Any:
        if split_type not in (UNDEFINED, COMM_TYPE_SHARED):
            raise NotSupported("Split_type by anything but COMM_TYPE_SHARED")
        node = node_of(current().world, current().world_rank)
        return self.Split(UNDEFINED if split_type == UNDEFINED else node, key)

    @call
    def Create(self, group: Group) -> Any:
        inside = group.rank != UNDEFINED
        return self.Split(group._ranks[0] if inside else UNDEFINED, group.rank)

    @call
    def Create_group(self, group: Group, tag: int = 0) -> Any:
        member, key = self._member, (group._ranks, tag)
        if group.rank == UNDEFINED:
            return self._plain(None)
        # Only the group's own ranks call this, so they meet in a context of their own.
        if key not in member.context.subgroups:
            member.context.subgroups[key] = member.owner.world.new_context(group._ranks)
        if key not in member.subgroups:
            member.subgroups[key] = Membership(member.owner, member.context.subgroups[key])
        return self._plain(Comm._of(member.subgroups[key])._split(0, 0))

    @call
    def Free(self) -> None:
        if type(self._handle) is str:
            raise misuse(Code.ERR_COMM, "COMM_WORLD and COMM_SELF cannot be freed.")
        self._delete_attributes()
        member = self._member
        member.owner.unfreed.pop(member, None)
        member.freed = True
        self._handle = None

    @call
    def Abort(self, errorcode: int = 0) -> NoReturn:
        rank = current()
        rank.world.halt("abort", f"called Abort({integer(errorcode)})")
        rank.park()

    def Get_group(self) -> Group:
        return Group._with(self._member.context.world_ranks)

    def Compare(self, comm: "Comm") -> int:
        if self._member is comm._member:
            return IDENT
        return self.Get_group().Compare(comm.Get_group()) or CONGRUENT

    def Get_name(self) -> str:
        return self._member.name if self else "MPI_COMM_NULL"

    def Set_name(self, name: str) -> None:
        self._member.name = name

    def _predefined_attributes(self) -> dict[int, Any]:
        return _ATTRIBUTES

    def Get_topology(self) -> int:
        topology = self._member.topology
        return UNDEFINED if topology is None else CART if isinstance(topology, Grid) else int(topology.kind)

    def Is_inter(self) -> bool:
        return False

    def Is_intra(self) -> bool:
        return True

    @classmethod
    def Get_parent(cls) -> "Intercomm":
        return Intercomm()

    Clone, Dup_with_info, Disconnect = Dup, Dup, Free
    group, topology, name = property(Get_group), property(Get_topology), property(Get_name, Set_name)
    is_inter, is_intra = property(Is_inter), property(Is_intra)
    is_topo = property(lambda self: self._member.topology is not None)


@lacking("Get_remote_size Get_remote_group Merge Create_from_groups", "remote_size remote_group")
class Intercomm(Comm):
    """Only ever null, as the parent of a program that nobody spawned."""


COMM_NULL = Comm._constant("COMM_NULL")
