// Uneven work on a ring. In each of ROUNDS rounds a rank makes six calls, and sends a message to each neighbour.
// The messages change their size every 100 rounds.
#include <mpi.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    static double out[512], in[2][512];
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    const int rounds = atoi(argv[1]), neighbours[2] = {(rank + size - 1) % size, (rank + 1) % size};
    srand(rank);
    for (int round = 0, count = 0; round < rounds; round++) {
        if (round % 100 == 0) count = 1 + rand() % 512;
        MPI_Request requests[4];
        for (int side = 0; side < 2; side++)
            MPI_Irecv(in[side], 512, MPI_DOUBLE, neighbours[side], side, MPI_COMM_WORLD, &requests[side]);
        for (int side = 0; side < 2; side++)
            MPI_Isend(out, count, MPI_DOUBLE, neighbours[side], !side, MPI_COMM_WORLD, &requests[2 + side]);
        MPI_Status statuses[4];
        MPI_Waitall(4, requests, statuses);
        volatile double residual = 0;
        for (int work = rand() % 1000; work > 0; work--) residual += work;
        double own = residual, all;
        MPI_Allreduce(&own, &all, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    }
    MPI_Finalize();
    return 0;
}
