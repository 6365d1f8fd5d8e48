/* Each rank scales its weights and adds them up. Only rank 0 has any. */
#include <mpi.h>
#include <stdlib.h>

static void scale(double *weights) {
    weights[0] *= 2;
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    double sum, *weights = rank == 0 ? calloc(1, sizeof sum) : NULL;
    scale(weights);
    MPI_Allreduce(weights, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
