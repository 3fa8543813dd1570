"""Communicators of one group of ranks, and those among them that have a topology. No rank is reordered."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain, pairwise
from typing import Any, Self

from pycomm.mpi.api.base import checked_rank
from pycomm.mpi.api.comm import Comm
from pycomm.mpi.api.handles import Marker, integer, integers
from pycomm.mpi.api.neighbours import NeighbourCollectives
from pycomm.mpi.api.topologies import CART, DIST_GRAPH, GRAPH, Graph, Grid
from pycomm.mpi.engine.calls import call
from pycomm.mpi.engine.errors import Code, misuse
from pycomm.mpi.engine.operation import PROC_NULL, UNDEFINED
from pycomm.mpi.engine.rank import Membership

UNWEIGHTED, WEIGHTS_EMPTY = Marker("UNWEIGHTED"), Marker("WEIGHTS_EMPTY")
Numbers = Sequence[int]


def _weights(weights: Any, edges: int) -> list[int] | None:
    return (
        None
        if weights is None or weights is UNWEIGHTED
        else integers(() if weights is WEIGHTS_EMPTY else weights, edges)
    )


def _from_edges(given: list[tuple[list[tuple[int, int]], list[int] | None]]) -> Graph:
    """Each rank may have given any of the edges."""
    lists: list[list[list[int]]] = [[[] for _ in given] for _ in range(4)]
    sources, destinations, ins, outs = lists
    for edges, weights in given:
        for (source, destination), weight in zip(edges, weights or [1] * len(edges), strict=True):
            sources[destination].append(source)
            ins[destination].append(weight)
            destinations[source].append(destination)
            outs[source].append(weight)
    weighted = [
        None if weights is None else (ins[rank], outs[rank]) for rank, (_, weights) in enumerate(given)
    ]
    return Graph(DIST_GRAPH, sources, destinations, weighted)


class Intracomm(Comm):
    def _plain(self, member: Membership | None) -> Any:
        return Intracomm._of(member)  # and no subclass, whether a topology's or the program's

    def _ranks(self, ranks: Numbers) -> list[int]:
        return [
            rank if rank == PROC_NULL else checked_rank(self._member, rank, "neighbour")
            for rank in integers(ranks)
        ]

    def _grid_of(self, dims: Numbers, periods: Any) -> Grid:
        shape = integers(dims)
        wraps = [periods or False] * len(shape) if periods is None or isinstance(periods, bool) else periods
        grid = Grid(shape, [int(bool(each)) for each in integers(wraps, len(shape))])
        if min(shape, default=1) < 1 or math.prod(shape) > self.size:
            raise misuse(Code.ERR_ARG, f"a grid of shape {shape} cannot be made from {self.size} ranks.")
        return grid

    def _graph_of(self, index: Numbers, edges: Numbers) -> Graph:
        ends, edges = integers(index), integers(edges)
        if len(ends) > 1 and ends[0] == 0 and ends[-1] == len(edges):  # mpi4py lets the index start with 0
            ends = ends[1:]
        if (
            len(ends) > self.size
            or ends != sorted(ends)
            or not 0 <= min(ends, default=0) <= max(ends, default=0) <= len(edges)
        ):
            raise misuse(Code.ERR_ARG, f"{ends} is no index into {len(edges)} edges for {self.size} ranks.")
        if not all(0 <= rank < len(ends) for rank in edges):
            raise misuse(
                Code.ERR_ARG, f"the edges must lead to ranks from 0 to {len(ends) - 1}, unlike {edges}."
            )
        neighbours = [edges[start:end] for start, end in pairwise([0, *ends])]
        return Graph(GRAPH, neighbours, neighbours, [])

    @call
    def Cart_map(self, dims: Numbers, periods: Any = None) -> int:
        return self.Get_rank() if self.rank < math.prod(self._grid_of(dims, periods).dims) else UNDEFINED

    @call
    def Graph_map(self, index: Numbers, edges: Numbers) -> int:
        return self.Get_rank() if self.rank < len(self._graph_of(index, edges).sources) else UNDEFINED

    @call
    def Create_cart(self, dims: Numbers, periods: Any = None, reorder: bool = False) -> "Cartcomm":
        grid = self._grid_of(dims, periods)
        return Cartcomm._of(self._split(0 if self.rank < math.prod(grid.dims) else UNDEFINED, 0, grid))

    @call
    def Create_graph(self, index: Numbers, edges: Numbers, reorder: bool = False) -> "Graphcomm":
        graph = self._graph_of(index, edges)
        return Graphcomm._of(self._split(0 if self.rank < len(graph.sources) else UNDEFINED, 0, graph))

    @call
    def Create_dist_graph_adjacent(
        self,
        sources: Numbers,
        destinations: Numbers,
        sourceweights: Any = None,
        destweights: Any = None,
        info: Any = None,
        reorder: bool = False,
    ) -> "Distgraphcomm":
        ins, outs = (self._ranks(() if each is None else each) for each in (sources, destinations))
        weights = _weights(sourceweights, len(ins)), _weights(destweights, len(outs))
        mine = ins, outs, None if weights == (None, None) else tuple(each or [] for each in weights)
        return Distgraphcomm._of(
            self._split(0, 0, mine, lambda given: Graph(DIST_GRAPH, *map(list, zip(*given, strict=True))))
        )

    @call
    def Create_dist_graph(
        self,
        sources: Numbers,
        degrees: Numbers,
        destinations: Numbers,
        weights: Any = None,
        info: Any = None,
        reorder: bool = False,
    ) -> "Distgraphcomm":
        froms = [checked_rank(self._member, rank, "source") for rank in integers(sources)]
        starts = [
            rank
            for rank, degree in zip(froms, integers(degrees, len(froms)), strict=True)
            for _ in range(degree)
        ]
        ends = [
            checked_rank(self._member, rank, "destination") for rank in integers(destinations, len(starts))
        ]
        mine = list(zip(starts, ends, strict=True)), _weights(weights, len(ends))
        return Distgraphcomm._of(self._split(0, 0, mine, _from_edges))


class Topocomm(Intracomm, NeighbourCollectives):
    _kinds: tuple[int, ...] = (CART, GRAPH, DIST_GRAPH)

    def __new__(cls, comm: Any = None) -> Self:
        self = super().__new__(cls, comm)
        if self and self.Get_topology() not in cls._kinds:
            raise TypeError(f"expecting a communicator with the topology of a {cls.__name__}")
        return self

    inoutedges = property(lambda self: self._member.topology.neighbours(self.rank))
    inedges, outedges = property(lambda self: self.inoutedges[0]), property(lambda self: self.inoutedges[1])
    degrees = property(lambda self: tuple(map(len, self.inoutedges)))
    indegree, outdegree = property(lambda self: self.degrees[0]), property(lambda self: self.degrees[1])


class Cartcomm(Topocomm):
    _kinds = (CART,)

    @property
    def _grid(self) -> Grid:
        grid: Grid = self._member.topology
        return grid

    def Get_dim(self) -> int:
        return len(self._grid.dims)

    def Get_topo(self) -> tuple[list[int], list[int], list[int]]:
        return list(self._grid.dims), list(self._grid.periods), self._grid.coords(self.rank)

    def Get_coords(self, rank: int) -> list[int]:
        return self._grid.coords(checked_rank(self._member, rank, "rank"))

    def Get_cart_rank(self, coords: Sequence[int]) -> int:
        rank = self._grid.rank(integers(coords, self.Get_dim()))
        if rank == PROC_NULL:
            raise misuse(Code.ERR_ARG, f"{list(coords)} lies outside a grid of shape {self._grid.dims}.")
        return rank

    def Shift(self, direction: int, disp: int) -> tuple[int, int]:
        if not 0 <= direction < self.Get_dim():
            raise misuse(
                Code.ERR_ARG, f"the direction is {direction}, and the grid has {self.dim} dimensions."
            )
        return self._grid.shift(self.rank, integer(direction), integer(disp))

    @call
    def Sub(self, remain_dims: Sequence[bool]) -> "Cartcomm":
        kept = integers(remain_dims, self.Get_dim())
        corner = [0 if keep else place for keep, place in zip(kept, self.coords, strict=True)]
        dims, periods = ([x for keep, x in zip(kept, each, strict=True) if keep] for each in self._grid)
        return Cartcomm._of(self._split(self._grid.rank(corner), 0, Grid(dims, periods)))

    dim = ndim = property(Get_dim)
    topo = property(Get_topo)
    dims, periods, coords = (property(lambda self, at=at: self.topo[at]) for at in range(3))  # type: ignore[misc]


class Graphcomm(Topocomm):
    _kinds = (GRAPH,)

    def Get_topo(self) -> tuple[list[int], list[int]]:
        neighbours = self._member.topology.sources
        return list(accumulate(map(len, neighbours))), list(chain(*neighbours))

    def Get_dims(self) -> tuple[int, int]:
        return self.size, len(self.edges)

    def Get_neighbors(self, rank: int) -> list[int]:
        return list(self._member.topology.sources[checked_rank(self._member, rank, "rank")])

    def Get_neighbors_count(self, rank: int) -> int:
        return len(self.Get_neighbors(rank))

    topo, dims = property(Get_topo), property(Get_dims)
    index, edges = property(lambda self: self.topo[0]), property(lambda self: self.topo[1])
    nnodes, nedges = property(lambda self: self.dims[0]), property(lambda self: self.dims[1])
    neighbors, nneighbors = Topocomm.inedges, Topocomm.indegree


class Distgraphcomm(Topocomm):
    _kinds = (DIST_GRAPH,)

    def Get_dist_neighbors(self) -> tuple[Any, ...]:
        weights = self._member.topology.weights[self.rank]
        return *self.inoutedges, weights and tuple(map(list, weights))

    def Get_dist_neighbors_count(self) -> tuple[int, int, bool]:
        return self.indegree, self.outdegree, self.Get_dist_neighbors()[2] is not None


COMM_WORLD = Intracomm._constant("COMM_WORLD", "everyone")
COMM_SELF = Intracomm._constant("COMM_SELF", "alone")
