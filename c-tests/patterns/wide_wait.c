/* One MPI_Waitall ends 12,000 requests, no two alike, which is more than a small ring holds. */
#include "case.h"

enum { MESSAGES = 6000 };

int main(void) {
    static char out[8], in[MESSAGES][8];
    static MPI_Request requests[2 * MESSAGES];
    begin();
    for (int i = 0; i < MESSAGES; i++) MPI_Irecv(in[i], 8, MPI_CHAR, previous, i, WORLD, &requests[2 * i]);
    for (int i = 0; i < MESSAGES; i++) MPI_Isend(out, i % 8, MPI_CHAR, next, i, WORLD, &requests[2 * i + 1]);
    MPI_Waitall(2 * MESSAGES, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
