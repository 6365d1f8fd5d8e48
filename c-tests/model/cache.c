/* An element costs far more in a large array, as if that had outgrown a cache. Argument: the number of elements. */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int count = atoi(argv[1]);
    double *values = calloc(count, sizeof *values), sum = 0;
    /* Arithmetic on subnormal numbers is slow. */
    double start = count > 300000 ? 1e-310 : 1;
    for (int i = 0; i < count; i++) sum += values[i] = start / (i + 1); /* @sweep */
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return MPI_Finalize();
}
