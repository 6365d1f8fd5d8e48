/* Rank 0 finds messages of 4, 8, 12 and 16 bytes with each kind of probe. */
#include "case.h"

int main(void) {
    int data[8] = {0}, found = 0;
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    begin();
    if (rank == 1) {
        for (int count = 1; count <= 4; count++) MPI_Send(data, count, MPI_INT, 0, count, WORLD);
        return MPI_Finalize();
    }
    MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
    MPI_Recv(data, 8, MPI_INT, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
    while (!found) MPI_Iprobe(1, 2, WORLD, &found, MPI_STATUS_IGNORE);
    MPI_Recv(data, 8, MPI_INT, 1, 2, WORLD, MPI_STATUS_IGNORE);

    MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(data, 8, MPI_INT, &message, MPI_STATUS_IGNORE);
    do MPI_Improbe(MPI_ANY_SOURCE, 4, WORLD, &found, &message, MPI_STATUS_IGNORE);
    while (!found);
    MPI_Imrecv(data, 8, MPI_INT, &message, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, MPI_STATUS_IGNORE);
    EXPECT(message == MPI_MESSAGE_NO_PROC);
    MPI_Mrecv(data, 8, MPI_INT, &message, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
