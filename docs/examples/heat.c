/* 100 steps of relaxation. Each rank trades a halo with the one half the job away, so use an even number. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>

enum { POINTS = 100000, HALO = 1000 };
static double u[HALO + POINTS];

static void relax(void) {
    for (int i = HALO; i < HALO + POINTS; i++) u[i] = (u[i - 1] + u[i] + sin(i)) / 2;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int partner = (rank + size / 2) % size;
    for (int step = 0; step < 100; step++) {
        MPI_Sendrecv(u + POINTS, HALO, MPI_DOUBLE, partner, 0, u, HALO, MPI_DOUBLE, partner, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        relax();
    }
    if (rank == 0) printf("%g\n", u[POINTS]);
    return MPI_Finalize();
}
