/* Sends step % 5 ints with the tag `step` to the next rank, for 400 steps, and then hangs in a step whose
 * tags do not match. It pauses half-way, so that a kill finds variants both in a block and in the ring. */
#include "case.h"

int main(void) {
    int out[4] = {0}, in[4];
    MPI_Request requests[2];
    begin();
    for (int step = 0; step <= 400; step++) {
        if (step == 200) sleep(2);
        MPI_Irecv(in, 4, MPI_INT, previous, step < 400 ? step : 999, WORLD, &requests[0]);
        MPI_Isend(out, step % 5, MPI_INT, next, step, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
