/* Rank 0 frees 10 active sends of 4 bytes, whose handles later requests reuse. Rank 1 replies with 8 bytes. */
#include "case.h"

int main(void) {
    int one = 0, two[2] = {0};
    MPI_Request request;
    begin();
    for (int i = 0; i < 10; i++) {
        if (rank == 0) {
            MPI_Isend(&one, 1, MPI_INT, 1, 0, WORLD, &request);
            MPI_Request_free(&request);
        } else {
            MPI_Recv(&one, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        }
    }
    if (rank == 0) MPI_Irecv(two, 2, MPI_INT, 1, 0, WORLD, &request);
    if (rank == 1) MPI_Isend(two, 2, MPI_INT, 0, 0, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
