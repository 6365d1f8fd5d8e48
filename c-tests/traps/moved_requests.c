/* Sends that finish at once share one handle. This program copies such requests before it ends them,
 * as a growing std::vector does, so only their age tells them apart. It ends them in the order of their tags. */
#include "case.h"

enum { MANY = 300 };

static void wait_for_copies(const MPI_Request *requests, int count, int stride) {
    for (int i = 0; i < count; i++) {
        MPI_Request copy = requests[i * stride];
        MPI_Wait(&copy, MPI_STATUS_IGNORE);
    }
}

int main(void) {
    static MPI_Request requests[MANY];
    int tag = 0;
    begin();
    /* Stored backwards. */
    for (int i = 2; i >= 0; i--) MPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, tag++, WORLD, &requests[i]);
    wait_for_copies(&requests[2], 3, -1);
    /* Every other one is of another mode. */
    for (int i = 0; i < 6; i++)
        (i % 2 ? MPI_Issend : MPI_Isend)(NULL, 0, MPI_BYTE, MPI_PROC_NULL, tag++, WORLD, &requests[i]);
    wait_for_copies(requests, 6, 1);
    /* More than a search by address looks at. */
    for (int i = 0; i < MANY; i++) MPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, tag++, WORLD, &requests[i]);
    wait_for_copies(requests, MANY, 1);
    return MPI_Finalize();
}
