/* Waits for 200 receives, of which that with tag 150 never comes. */
#include "case.h"

int main(void) {
    static int values[200];
    static MPI_Request receives[200];
    begin();
    for (int tag = 0; tag < 200; tag++) MPI_Irecv(&values[tag], 1, MPI_INT, 0, tag, WORLD, &receives[tag]);
    for (int tag = 0; tag < 200; tag++)
        if (tag != 150) MPI_Send(&rank, 1, MPI_INT, 0, tag, WORLD);
    for (int ended = 0, which; ended < 200; ended++) MPI_Waitany(200, receives, &which, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
