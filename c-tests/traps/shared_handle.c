/* Small sends finish at once, as do receives from nobody, and MPI gives them all one handle.
 * Rank 0 sends 1 to 12 bytes, and ends the requests in an order of its own. */
#include "case.h"

int main(void) {
    char data[12] = {0}, nothing;
    MPI_Request requests[24];
    begin();
    for (int i = 0; i < 12; i++) {
        if (rank == 0) {
            MPI_Isend(data, i + 1, MPI_CHAR, 1, i, WORLD, &requests[2 * i]);
            MPI_Irecv(&nothing, 1, MPI_CHAR, MPI_PROC_NULL, i, WORLD, &requests[2 * i + 1]);
        } else {
            MPI_Recv(data, 12, MPI_CHAR, 0, i, WORLD, MPI_STATUS_IGNORE);
        }
    }
    if (rank == 0) {
        for (int i = 23; i >= 16; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Waitall(24, requests, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
