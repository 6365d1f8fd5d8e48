/* Rank 0 hands out 3 tasks of 8 bytes to each worker w, and takes results of 4 w bytes as they come. */
#include "case.h"

int main(void) {
    long task = 0;
    int result[64] = {0};
    begin();
    for (int round = 0; round < 3; round++) {
        if (rank > 0) {
            MPI_Recv(&task, 1, MPI_LONG, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
            MPI_Send(result, rank, MPI_INT, 0, 100 + rank, WORLD);
            continue;
        }
        for (int worker = 1; worker < size; worker++) MPI_Send(&task, 1, MPI_LONG, worker, round, WORLD);
        for (int worker = 1; worker < size; worker++) {
            MPI_Status status;
            MPI_Recv(result, 64, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
            EXPECT(status.MPI_TAG == 100 + status.MPI_SOURCE);
        }
    }
    return MPI_Finalize();
}
