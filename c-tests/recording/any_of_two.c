/* Sends itself 10 messages, and ends each send and receive with MPI_Waitany on a longer array. */
#include "case.h"

int main(void) {
    int value, place;
    begin();
    for (int round = 0; round < 10; round++) {
        MPI_Request requests[3] = {MPI_REQUEST_NULL};
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &requests[1]);
        MPI_Isend(&rank, 1, MPI_INT, 0, 0, WORLD, &requests[2]);
        do MPI_Waitany(3, requests, &place, MPI_STATUS_IGNORE);
        while (place != MPI_UNDEFINED);
    }
    return MPI_Finalize();
}
