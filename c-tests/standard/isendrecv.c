/* Each rank sends 12 and 20 bytes to the next, through the non-blocking combined calls. */
#include "case.h"

int main(void) {
    begin();
#if HAS_MPI_4
    int out[3] = {0}, in[3], both[5] = {0};
    MPI_Request requests[2];
    MPI_Isendrecv(out, 3, MPI_INT, next, 0, in, 3, MPI_INT, previous, 0, WORLD, &requests[0]);
    MPI_Isendrecv_replace(both, 5, MPI_INT, next, 1, previous, 1, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
#endif
    MPI_Finalize();
    return HAS_MPI_4 ? 0 : UNSUPPORTED;
}
