/* Exchanges so many messages as the first argument says. Then rank 0 waits for one with tag 1, and
 * rank 1 sends tag 2 and waits for an answer; or, given a second argument, computes for ever. */
#include "case.h"

__attribute__((noinline)) static void crunch(void) {
    for (volatile unsigned long round = 0;; round++) {}
}

int main(int argc, char **argv) {
    int number;
    begin();
    for (long round = atol(argv[1]); round > 0; round--) {
        MPI_Sendrecv(&rank, 1, MPI_INT, rank, 0, &number, 1, MPI_INT, rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Sendrecv(&rank, 1, MPI_INT, next, 0, &number, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 2, WORLD); /* @last */
    if (rank == 1 && argc > 2) crunch();
    MPI_Recv(&number, 1, MPI_INT, next, 1, WORLD, MPI_STATUS_IGNORE); /* @stuck */
    MPI_Finalize();
    return 0;
}
