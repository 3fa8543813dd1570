"""One of several ways to pass a few doubles on, over and over, on an even number of ranks."""

import sys

import numpy as np
from mpi4py import MPI

name, steps = sys.argv[1], int(sys.argv[2])
N = {"large": 12_500, "column": 16 * 16}.get(name, 16)
comm = MPI.COMM_WORLD
rank, size = comm.Get_rank(), comm.Get_size()
left, right, partner = (rank - 1) % size, (rank + 1) % size, rank ^ 1
a, b, c, status = np.zeros(N), np.zeros(N), np.zeros(N), MPI.Status()
strided = MPI.DOUBLE.Create_vector(16, 1, 16).Commit()


def pingpong() -> None:
    if rank % 2:
        comm.Recv(b, partner)
    comm.Send(a, partner)
    if not rank % 2:
        comm.Recv(b, partner)


def pickles() -> None:
    if rank % 2:
        b[0] = comm.recv(source=partner)
    comm.send(a.item(0), partner)
    if not rank % 2:
        b[0] = comm.recv(source=partner)


def probe() -> None:
    if rank:
        comm.Send(a, 0)
        comm.Recv(b, 0)
        return
    for _ in range(size - 1):
        comm.Probe(MPI.ANY_SOURCE, MPI.ANY_TAG, status)
        comm.Recv(c, status.source)
        comm.Send(c, status.source)


def shift() -> None:
    comm.Sendrecv(a, right, 0, b, left, 0)


def stencil() -> None:
    receives = [comm.Irecv(b, left, 0), comm.Irecv(c, right, 1)]
    MPI.Request.Waitall([*receives, comm.Isend(a, right, 0), comm.Isend(a, left, 1)])


def column() -> None:
    comm.Sendrecv([a, 1, strided], right, 0, [b, 1, strided], left, 0)


def put() -> None:
    window.Put(a, right)
    window.Fence()


def bcast() -> None:
    comm.Bcast(b if rank else a, 0)


def allreduce() -> None:
    comm.Allreduce(a, b)


step = pingpong if name == "large" else globals()[name]
if step is put:
    window = MPI.Win.Create(b, 8, comm=comm)
    window.Fence()
for number in range(steps):
    a[0] = number + rank
    step()
if step is put:
    window.Free()
strided.Free()
comm.Reduce((rank + 1) * b[:1], c[:1], root=0)  # so that the two programs can be seen to agree
if not rank:
    print(int(c[0]))
