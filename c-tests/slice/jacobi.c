/* Jacobi's method, until it converges. Prints its count of sweeps. Argument: points. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double sweep(const double *u, double *next, int n) {
    double change = 0;
    for (int i = 1; i <= n; i++) {
        next[i] = (u[i - 1] + u[i + 1]) / 2.1 + sin(i);
        change = fmax(change, fabs(next[i] - u[i]));
    }
    return change;
}

int main(int argc, char **argv) {
    int rank, size, sweeps = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int n = atoi(argv[1]) / size, left = rank ? rank - 1 : MPI_PROC_NULL, right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL;
    double *u = calloc(n + 2, sizeof *u), *next = calloc(n + 2, sizeof *u), change;
    while (sweeps++ < 10000) { /* @solver */
        MPI_Sendrecv(u + 1, 1, MPI_DOUBLE, left, 0, u + n + 1, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Sendrecv(u + n, 1, MPI_DOUBLE, right, 1, u, 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        double mine = sweep(u, next, n), *old = u;
        u = next, next = old;
        MPI_Allreduce(&mine, &change, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
        if (change < 1e-6) break;
    }
    if (rank == 0) printf("%d\n", sweeps);
    MPI_Finalize();
    return 0;
}
