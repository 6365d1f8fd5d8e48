/* A loop alternates between three polls that fail, 200,000 times each. */
#include "case.h"

int main(void) {
    int value = 0, in, done, index;
    MPI_Request request;
    begin();
    MPI_Irecv(&in, 1, MPI_INT, rank, 0, WORLD, &request);
    for (int i = 0; i < 200000; i++) {
        MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &done, MPI_STATUS_IGNORE);
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
        MPI_Testany(1, &request, &index, &done, MPI_STATUS_IGNORE);
    }
    MPI_Send(&value, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
