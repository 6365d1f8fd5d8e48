/* On an open line of ranks: 12 bytes to the right, 8 to the left, 4 to oneself, and an empty message right. */
#include "case.h"

int main(void) {
    int out[3] = {0}, in[3];
    MPI_Request requests[2];
    begin();
    int right = rank + 1 < size ? rank + 1 : MPI_PROC_NULL, left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    MPI_Sendrecv(out, 3, MPI_INT, right, 0, in, 3, MPI_INT, left, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(out, 2, MPI_INT, left, 1, right, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(out, 1, MPI_INT, 0, 2, in, 3, MPI_INT, 0, 2, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 3, MPI_INT, left, 3, WORLD, &requests[0]);
    MPI_Isend(NULL, 0, MPI_INT, right, 3, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
