/* Runs argv[1] time steps. Each makes and frees a communicator with the ranks in reverse, sends
 * step % 100 ints to the next world rank on it, and reduces one int.
 * One receive stays open throughout. With "hang", each rank then waits for it for ever. */
#include "case.h"

int main(int argc, char **argv) {
    int out[100] = {0}, in[100], last;
    MPI_Request open;
    begin();
    MPI_Irecv(&last, 1, MPI_INT, previous, 7, WORLD, &open); /* @open */
    for (int step = 0; step < atoi(argv[1]); step++) {
        MPI_Comm reversed;
        MPI_Comm_split(WORLD, 0, -rank, &reversed);
        MPI_Sendrecv(out, step % 100, MPI_INT, size - 1 - next, step, in, 100, MPI_INT, size - 1 - previous,
                     step, reversed, MPI_STATUS_IGNORE);
        MPI_Allreduce(out, in, 1, MPI_INT, MPI_SUM, reversed);
        MPI_Comm_free(&reversed);
    }
    if (argc > 2) {
        puts("hanging");
        fflush(stdout);
    } else {
        MPI_Send(out, 1, MPI_INT, next, 7, WORLD);
    }
    MPI_Wait(&open, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
