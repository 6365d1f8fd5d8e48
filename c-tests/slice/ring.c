/* Blocks of bodies travel round a ring, and each rank adds up the forces on its own. Argument: bodies. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { double x, y, mass; } body;

int main(int argc, char **argv) {
    int rank, size, i, j, step, hop;
    MPI_Datatype body_type;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Type_contiguous(3, MPI_DOUBLE, &body_type);
    MPI_Type_commit(&body_type);
    int n = atoi(argv[1]) / size;
    body *own = malloc(n * sizeof *own), *visiting = malloc(n * sizeof *visiting);
    double *pull = calloc(n, sizeof *pull);
    for (i = 0; i < n; i++) own[i] = (body){rank + sin(i), cos(i), 1 + i % 3};
    for (step = 0; step < 4; step++) {
        memcpy(visiting, own, n * sizeof *own);
        for (hop = 0; hop < size; hop++) {
            for (i = 0; i < n; i++)
                for (j = 0; j < n; j++)
                    pull[i] += visiting[j].mass / (0.01 + hypot(own[i].x - visiting[j].x, own[i].y - visiting[j].y));
            MPI_Sendrecv_replace(visiting, n, body_type, (rank + 1) % size, 0, (rank + size - 1) % size, 0,
                                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        for (i = 0; i < n; i++) own[i].x += 1e-6 * pull[i];
    }
    printf("%d: %g\n", rank, own[0].x);
    MPI_Type_free(&body_type);
    MPI_Finalize();
    return 0;
}
