/* Rank 1 cancels a plain and a persistent receive, and then fails to cancel one that has its 8 bytes. */
#include "case.h"

int main(void) {
    int data[2] = {0}, flag = 0;
    MPI_Request request;
    MPI_Status status;
    begin();
    if (rank == 0) {
        MPI_Send(data, 2, MPI_INT, 1, 0, WORLD);
        return MPI_Finalize();
    }
    MPI_Irecv(data, 2, MPI_INT, 0, 1, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Recv_init(data, 2, MPI_INT, 0, 2, WORLD, &request);
    MPI_Start(&request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);

    MPI_Irecv(data, 2, MPI_INT, 0, 0, WORLD, &request);
    while (!flag) MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &flag);
    EXPECT(!flag);
    return MPI_Finalize();
}
