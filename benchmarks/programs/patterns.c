/* One of several ways to pass a few doubles on, over and over, on an even number of ranks. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define WORLD MPI_COMM_WORLD
#define IS(name) (!strcmp(argv[1], name))
int main(int argc, char **argv) {
  int rank, size; MPI_Init(&argc, &argv);
  MPI_Comm_rank(WORLD, &rank); MPI_Comm_size(WORLD, &size);
  int steps = atoi(argv[2]), n = IS("large") ? 12500 : IS("column") ? 16 * 16 : IS("pickles") ? 1 : 16;
  int left = (rank + size - 1) % size, right = (rank + 1) % size, partner = rank ^ 1;
  double *a = calloc(n, 8), *b = calloc(n, 8), *c = calloc(n, 8);
  MPI_Status status; MPI_Request requests[4]; MPI_Datatype strided; MPI_Win window;
  MPI_Type_vector(16, 1, 16, MPI_DOUBLE, &strided); MPI_Type_commit(&strided);
  if (IS("put")) { MPI_Win_create(b, 8 * n, 8, MPI_INFO_NULL, WORLD, &window); MPI_Win_fence(0, window); }
  for (int number = 0; number < steps; number++) {
    a[0] = number + rank;
    if (IS("pingpong") || IS("large") || IS("pickles")) {
      if (rank % 2) MPI_Recv(b, n, MPI_DOUBLE, partner, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
      MPI_Send(a, n, MPI_DOUBLE, partner, 0, WORLD);
      if (!(rank % 2)) MPI_Recv(b, n, MPI_DOUBLE, partner, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    } else if (IS("probe") && rank) {
      MPI_Send(a, n, MPI_DOUBLE, 0, 0, WORLD);
      MPI_Recv(b, n, MPI_DOUBLE, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    } else if (IS("probe")) {
      for (int other = 1; other < size; other++) {
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        MPI_Recv(c, n, MPI_DOUBLE, status.MPI_SOURCE, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        MPI_Send(c, n, MPI_DOUBLE, status.MPI_SOURCE, 0, WORLD);
      }
    } else if (IS("shift")) {
      MPI_Sendrecv(a, n, MPI_DOUBLE, right, 0, b, n, MPI_DOUBLE, left, 0, WORLD, MPI_STATUS_IGNORE);
    } else if (IS("stencil")) {
      MPI_Irecv(b, n, MPI_DOUBLE, left, 0, WORLD, &requests[0]);
      MPI_Irecv(c, n, MPI_DOUBLE, right, 1, WORLD, &requests[1]);
      MPI_Isend(a, n, MPI_DOUBLE, right, 0, WORLD, &requests[2]);
      MPI_Isend(a, n, MPI_DOUBLE, left, 1, WORLD, &requests[3]);
      MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    } else if (IS("column")) {
      MPI_Sendrecv(a, 1, strided, right, 0, b, 1, strided, left, 0, WORLD, MPI_STATUS_IGNORE);
    } else if (IS("put")) {
      MPI_Put(a, n, MPI_DOUBLE, right, 0, n, MPI_DOUBLE, window);
      MPI_Win_fence(0, window);
    } else if (IS("bcast")) {
      MPI_Bcast(rank ? b : a, n, MPI_DOUBLE, 0, WORLD);
    } else if (IS("allreduce")) {
      MPI_Allreduce(a, b, n, MPI_DOUBLE, MPI_SUM, WORLD);
    }
  }
  if (IS("put")) MPI_Win_free(&window);
  MPI_Type_free(&strided);
  double mine = (rank + 1) * b[0], total;
  MPI_Reduce(&mine, &total, 1, MPI_DOUBLE, MPI_SUM, 0, WORLD);
  if (!rank) printf("%.0f\n", total);
  return MPI_Finalize();
}
