/* Two ranks take turns at a slow step, behind a barrier that orders nothing. Another makes a ready send legal. */
#include <mpi.h>
#include <unistd.h>

int main(void) {
    int rank, in, out = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 6; step++) {
        if (step % 2 == rank) usleep(100000);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int round = 0; round < 4; round++) {
        MPI_Request request;
        MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, &request);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Rsend(&out, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
