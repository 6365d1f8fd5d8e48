/* Each rank sends to the next and then receives, which works only while MPI buffers the message.
 *
 * usage: shift COUNT */
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, size, count = argc > 1 ? atoi(argv[1]) : 10;
    double *out = calloc(count, sizeof *out), *in = calloc(count, sizeof *in);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Send(out, count, MPI_DOUBLE, (rank + 1) % size, 0, MPI_COMM_WORLD);
    MPI_Recv(in, count, MPI_DOUBLE, (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
