/* A ring of which EZTrace records every send, and only some of the receives. */
#include <mpi.h>

int main(int argc, char **argv) {
    int rank, size;
    double out = 0, in[3];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int round = 0; round < 10; round++) {
        MPI_Request request;
        MPI_Irecv(&in[0], 1, MPI_DOUBLE, previous, 0, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_DOUBLE, next, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int tag = 0; tag < 2; tag++) {
            if (rank > 0) MPI_Recv(&in[1], 1, MPI_DOUBLE, previous, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            MPI_Send(&out, 1, MPI_DOUBLE, next, tag, MPI_COMM_WORLD);
            if (rank == 0) MPI_Recv(&in[1], 1, MPI_DOUBLE, previous, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        MPI_Allreduce(&out, &in[2], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
