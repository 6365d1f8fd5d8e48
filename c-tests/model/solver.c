/* Implicit steps of diffusion along a rod, each solved by conjugate gradients. Arguments: points, steps. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int left, right;

static double dot(const double *a, const double *b, int n) {
    double sum = 0;
    for (int i = 1; i <= n; i++) sum += a[i] * b[i]; /* @dot */
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static void combine(double *to, const double *a, double factor, const double *b, int n) {
    for (int i = 1; i <= n; i++) to[i] = a[i] + factor * b[i];
}

static void apply(double *to, double *u, int n) {
    MPI_Sendrecv(u + 1, 1, MPI_DOUBLE, left, 0, u + n + 1, 1, MPI_DOUBLE, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(u + n, 1, MPI_DOUBLE, right, 1, u, 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i <= n; i++) to[i] = u[i] + 10 * (2 * u[i] - u[i - 1] - u[i + 1]);
}

/* Leaves the solution in u. r comes with the right-hand side. */
static void solve(double *u, double *r, double *p, double *q, int n) {
    memset(u, 0, (n + 2) * sizeof *u);
    memcpy(p + 1, r + 1, n * sizeof *p);
    double first = dot(r, r, n), square = first;
    for (int sweep = 0; sweep < 1000; sweep++) { /* @solver */
        apply(q, p, n);
        double length = square / dot(p, q, n), old = square;
        combine(u, u, length, p, n);
        combine(r, r, -length, q, n);
        square = dot(r, r, n);
        if (!isfinite(square)) MPI_Abort(MPI_COMM_WORLD, 1);
        if (square < 1e-16 * first) break;
        combine(p, r, square / old, p, n);
    }
}

int main(int argc, char **argv) {
    int rank, size, steps = atoi(argv[2]);
    unsigned seed = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int n = atoi(argv[1]) / size;
    left = rank > 0 ? rank - 1 : MPI_PROC_NULL, right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    double *u = calloc(n + 2, sizeof *u), *r = calloc(n + 2, sizeof *r);
    double *p = calloc(n + 2, sizeof *p), *q = calloc(n + 2, sizeof *q);
    for (int step = 0; step < steps; step++) {
        for (int i = 1; i <= n; i++) r[i] = u[i] + rand_r(&seed) / (double)RAND_MAX - 0.5;
        solve(u, r, p, q, n);
    }
    if (rank == 0) printf("%f\n", u[1]);
    return MPI_Finalize();
}
