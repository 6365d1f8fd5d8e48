/* Particles that repel each other within a cut-off. Their positions go round a ring. Arguments: particles, steps. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef double Vector[3];

static void repel(const Vector own, const Vector other, Vector force) {
    Vector apart;
    double square = 1e-3;
    for (int k = 0; k < 3; k++) apart[k] = own[k] - other[k], square += apart[k] * apart[k];
    if (square > 0.1) return; /* @cut_off */
    for (int k = 0; k < 3; k++) force[k] += apart[k] / (square * sqrt(square));
}

int main(int argc, char **argv) {
    int rank, size, steps = atoi(argv[2]);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int n = atoi(argv[1]) / size;
    Vector *place = malloc(n * sizeof *place), *guests = malloc(n * sizeof *guests), *force = malloc(n * sizeof *force);
    srand48(rank);
    for (int i = 0; i < n; i++)
        for (int k = 0; k < 3; k++) place[i][k] = drand48();
    for (int step = 0; step < steps; step++) {
        memset(force, 0, n * sizeof *force);
        memcpy(guests, place, n * sizeof *place);
        for (int turn = 0; turn < size; turn++) {
            for (int i = 0; i < n; i++)
                for (int j = 0; j < n; j++) repel(place[i], guests[j], force[i]);
            MPI_Sendrecv_replace(guests, 3 * n, MPI_DOUBLE, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        for (int i = 0; i < n; i++)
            for (int k = 0; k < 3; k++) place[i][k] += 1e-9 * force[i][k];
    }
    if (rank == 0) printf("%f\n", place[0][0]);
    return MPI_Finalize();
}
