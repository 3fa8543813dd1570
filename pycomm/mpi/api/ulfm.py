"""Surviving a failure, with the calls of MPI's ULFM extension."""

import functools
import operator
from typing import Any

from pycomm.job import name_ranks
from pycomm.mpi.api.base import CommBase
from pycomm.mpi.api.group import Group
from pycomm.mpi.api.handles import integer
from pycomm.mpi.engine.calls import call
from pycomm.mpi.engine.collective import CollectiveOp, Contribution
from pycomm.mpi.engine.errors import Code, MPIError
from pycomm.mpi.engine.failures import Vote, revoke
from pycomm.mpi.engine.rank import Membership


class FaultTolerance(CommBase):
    def _vote(self, detail: Any = None) -> Vote:
        vote: Vote = CollectiveOp(self._member, Contribution(None, detail=detail), kind=Vote).wait()
        return vote

    @call
    def Revoke(self) -> None:
        revoke(self._member)

    @call
    def Is_revoked(self) -> bool:
        return self._member.context.revoked

    @call
    def Get_failed(self) -> Group:
        return Group._with(self._member.failed())

    @call
    def Ack_failed(self, num_to_ack: int | None = None) -> int:
        member = self._member
        wanted = member.size if num_to_ack is None else integer(num_to_ack)
        member.acknowledged = max(member.acknowledged, min(wanted, len(member.failed())))
        for operation in member.owner.open:
            if not operation.done:
                operation.error = None  # a wildcard receive may wait again
        return member.acknowledged

    @call
    def Agree(self, flag: int) -> int:
        vote = self._vote((integer(flag), self._member.acknowledged))
        flags, acknowledged = zip(*vote.details(), strict=True)
        if news := vote.failed[min(acknowledged) :]:
            raise MPIError(Code.ERR_PROC_FAILED, f"{name_ranks(news)} died.")
        return int(functools.reduce(operator.and_, flags))

    @call
    def Shrink(self) -> Any:
        vote, owner = self._vote(), self._member.owner
        context = vote.once(
            "context",
            lambda: owner.world.new_context([vote.context.world_ranks[rank] for rank in vote.members]),
        )
        return self._plain(Membership(owner, context))
