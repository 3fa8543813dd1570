"""A communicator's collectives on buffers. Each is written once, for its blocking and non-blocking names."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

from pycomm.mpi.api.base import CommBase, checked_root, member_of
from pycomm.mpi.api.buffers import IN_PLACE, blocks, single, vector, vector_of_types
from pycomm.mpi.api.handles import integers
from pycomm.mpi.api.ops import SUM, check_operands, name_of
from pycomm.mpi.api.reductions import Reduction
from pycomm.mpi.api.region import check_apart
from pycomm.mpi.api.request import Request
from pycomm.mpi.api.shares import take, take_from_each
from pycomm.mpi.engine.buffer import Blocks, Buffer, Buffers, disagreement
from pycomm.mpi.engine.calls import call
from pycomm.mpi.engine.collective import Collective, CollectiveOp, Contribution
from pycomm.mpi.engine.patterns import Pattern, standard
from pycomm.mpi.engine.rank import Membership

Cutter = Callable[[Any, int, bool], Buffers]  # `blocks`, or `vector` for the v-forms, or the w-forms' own


def _pattern(member: Membership, collective: str, size: int | None, root: int | None = 0) -> Pattern:
    return standard(member.owner.world, collective, member.size, size, root or 0)


def _nothing(collective: Collective) -> None:
    pass


def _in_place(buffer: Any) -> bool:
    return buffer is IN_PLACE or buffer is None  # mpi4py takes either


def _own_block(sendbuf: Any, place: Buffer | None) -> Buffer:
    """What a rank sends: its own buffer, or with IN_PLACE its `place` in the receive buffer."""
    if _in_place(sendbuf) and place is not None:
        return place
    data = single(sendbuf, False)
    if place is not None:
        check_apart(data, place)
    return data


def _barrier(member: Membership) -> Contribution:
    return Contribution(_pattern(member, "barrier", 0), None, _nothing)


def _bcast(member: Membership, buf: Any, root: int = 0) -> Contribution:
    root = checked_root(member, root)
    data = single(buf, member.rank != root)
    if member.rank == root:
        return Contribution(_pattern(member, "bcast", data.size, root), root, _nothing, [data])
    return Contribution(None, root, lambda c: take(c, member.rank, root, 0, data), (), [data])


def _gather(cut: Cutter, member: Membership, sendbuf: Any, recvbuf: Any, root: int = 0) -> Contribution:
    root = checked_root(member, root)
    into = cut(recvbuf, member.size, True) if member.rank == root else ()
    data = _own_block(sendbuf, into[root] if into else None)
    pattern = _pattern(member, "gather", data.size if cut is blocks else None, root)
    return Contribution(pattern, root, lambda c: take_from_each(c, member.rank, 0, into), [data], into)


def _scatter(cut: Cutter, member: Membership, sendbuf: Any, recvbuf: Any, root: int = 0) -> Contribution:
    root, rank = checked_root(member, root), member.rank
    share = cut(sendbuf, member.size, False) if rank == root else ()
    stays = share and _in_place(recvbuf)
    into = share[root] if stays else single(recvbuf, True)
    pattern = _pattern(member, "scatter", into.size if cut is blocks else None, root)
    if stays:
        return Contribution(pattern, root, _nothing, share)
    if share:
        check_apart(share[root], into)
    return Contribution(pattern, root, lambda c: take(c, rank, root, rank, into), share, [into])


def _allgather(cut: Cutter, member: Membership, sendbuf: Any, recvbuf: Any) -> Contribution:
    into = cut(recvbuf, member.size, True)
    data = _own_block(sendbuf, into[member.rank])
    pattern = _pattern(member, "allgather", data.size if cut is blocks else None)
    return Contribution(pattern, None, lambda c: take_from_each(c, member.rank, 0, into), [data], into)


def _alltoall(cut: Cutter, member: Membership, sendbuf: Any, recvbuf: Any) -> Contribution:
    rank = member.rank
    into = share = cut(recvbuf, member.size, True)
    if not _in_place(sendbuf):
        share = cut(sendbuf, member.size, False)
        check_apart(share[0], into[0])
    pattern = _pattern(member, "alltoall", share[0].size if cut is blocks else None)
    return Contribution(pattern, None, lambda c: take_from_each(c, rank, rank, into), share, into)


def _reducing(
    member: Membership,
    name: str,
    root: int | None,
    buffers: tuple[Any, Any],
    op: Any,
    result: Callable[[Reduction], Buffer | None],
) -> Contribution:
    into = single(buffers[1], True) if root in (None, member.rank) else None
    data = _own_block(buffers[0], into)
    check_operands(op, data, into)
    mismatch = into and disagreement(data, into, member.owner.world_rank, member.owner.site)
    if mismatch:
        member.owner.warn(*mismatch)

    def finish(collective: Collective) -> None:
        if into is not None and (reduced := result(Reduction(collective, member.rank, op))) is not None:
            into.fill(reduced.memory)

    pattern = _pattern(member, name, data.size, root)
    return Contribution(pattern, root, finish, [data], () if into is None else [into], name_of(op))


def _reduce(member: Membership, sendbuf: Any, recvbuf: Any, op: Any = SUM, root: int = 0) -> Contribution:
    root = checked_root(member, root)
    return _reducing(member, "reduce", root, (sendbuf, recvbuf), op, lambda shares: shares.at(root))


def _allreduce(member: Membership, sendbuf: Any, recvbuf: Any, op: Any = SUM) -> Contribution:
    return _reducing(member, "allreduce", None, (sendbuf, recvbuf), op, Reduction.everywhere)


def _scan(inclusive: bool, member: Membership, sendbuf: Any, recvbuf: Any, op: Any = SUM) -> Contribution:
    buffers = sendbuf, recvbuf
    return _reducing(member, "scan", None, buffers, op, lambda shares: shares.below(member.rank, inclusive))


def _scatter_reduced(member: Membership, share: Blocks, into: Buffer, op: Any, even: bool) -> Contribution:
    rank = member.rank
    check_operands(op, share[rank], into)

    def finish(collective: Collective) -> None:
        reduced, first = Reduction(collective, rank, op).everywhere(to_scatter=True), collective.ops[0]
        if getattr(first.share, "edges", None) != share.edges:
            cause = f"This rank and rank {first.rank} ({first.site}) give different counts."
            collective.ops[rank].warn("collective_mismatch", cause)
        into.fill(Blocks(reduced, share.edges)[rank].memory)

    pattern = _pattern(member, "reduce-scatter", share.whole.size if even else None)
    return Contribution(pattern, None, finish, share, [into], name_of(op))


def _reduce_scatter_block(member: Membership, sendbuf: Any, recvbuf: Any, op: Any = SUM) -> Contribution:
    if _in_place(sendbuf):
        share = blocks(recvbuf, member.size, True)
        return _scatter_reduced(member, share, share[0], op, True)
    share, into = blocks(sendbuf, member.size, False), single(recvbuf, True)
    check_apart(share[0], into)
    return _scatter_reduced(member, share, into, op, True)


def _reduce_scatter(
    member: Membership, sendbuf: Any, recvbuf: Any, recvcounts: Any = None, op: Any = SUM
) -> Contribution:
    into = single(recvbuf, True)
    data = _own_block(sendbuf, into)
    if recvcounts is None:  # mpi4py then asks every rank for its own
        asking = Contribution(_pattern(member, "allgather", 8), None, Collective.details, detail=into.count)
        recvcounts = CollectiveOp(member, asking, "Reduce_scatter's exchange of counts").wait()
    counts = integers(recvcounts, member.size)
    if sum(counts) != data.count:
        raise ValueError(f"mismatch in send count {data.count} and sum(counts) {sum(counts)}")
    into = into.part(0, counts[member.rank]) if data is into else into
    return _scatter_reduced(member, Blocks(data, [0, *accumulate(counts)]), into, op, False)


def both(
    name: str, contribute: Callable[..., Contribution], *first: Any
) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """The blocking method and the non-blocking one. Their parameters are those that follow `first`."""

    def begin(member: Membership, given: Contribution, blocks: bool) -> CollectiveOp:
        op = CollectiveOp(member, given)
        if (audit := member.owner.world.audit) is not None:
            audit.uses(op, given.share, given.into, blocks)
        return op

    def blocking(self: CommBase, *args: Any) -> None:
        member = member_of(self)
        begin(member, contribute(*first, member, *args), True).wait()

    def immediate(self: CommBase, *args: Any) -> Request:
        member = member_of(self)
        given = contribute(*first, member, *args)
        op = begin(member, given, False)
        op.lent = given.share
        return Request._begun(op)

    blocking.__name__, immediate.__name__ = name, f"I{name.lower()}"
    return call(blocking, contribute, len(first)), call(immediate, contribute, len(first))


class Collectives(CommBase):
    Barrier, Ibarrier = both("Barrier", _barrier)
    Bcast, Ibcast = both("Bcast", _bcast)
    Gather, Igather = both("Gather", _gather, blocks)
    Gatherv, Igatherv = both("Gatherv", _gather, vector)
    Scatter, Iscatter = both("Scatter", _scatter, blocks)
    Scatterv, Iscatterv = both("Scatterv", _scatter, vector)
    Allgather, Iallgather = both("Allgather", _allgather, blocks)
    Allgatherv, Iallgatherv = both("Allgatherv", _allgather, vector)
    Alltoall, Ialltoall = both("Alltoall", _alltoall, blocks)
    Alltoallv, Ialltoallv = both("Alltoallv", _alltoall, vector)
    Alltoallw, Ialltoallw = both("Alltoallw", _alltoall, vector_of_types)
    Reduce, Ireduce = both("Reduce", _reduce)
    Allreduce, Iallreduce = both("Allreduce", _allreduce)
    Scan, Iscan = both("Scan", _scan, True)
    Exscan, Iexscan = both("Exscan", _scan, False)
    Reduce_scatter, Ireduce_scatter = both("Reduce_scatter", _reduce_scatter)
    Reduce_scatter_block, Ireduce_scatter_block = both("Reduce_scatter_block", _reduce_scatter_block)
    barrier = Barrier
