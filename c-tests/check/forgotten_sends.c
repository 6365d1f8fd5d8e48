/* More small sends than a checkpoint lists. With an argument they are all waited for at the end. */
#include "case.h"

#define SENDS 20000

static MPI_Request requests[SENDS];

int main(int argc, char **argv) {
    (void)argv;
    begin();
    for (int at = 0; at < SENDS; at++) {
        if (rank == 0) MPI_Isend(&size, 1, MPI_INT, 1, 0, WORLD, &requests[at]); /* @forgotten */
        else MPI_Recv(&next, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    for (int at = 0; at < SENDS && rank == 0 && argc > 1; at++) MPI_Wait(&requests[at], MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
