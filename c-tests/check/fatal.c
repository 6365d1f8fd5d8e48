/* Mistakes that end the job, chosen by the argument. Two ranks. */
#include "case.h"

/* The receive overwrites the way back from this function. */
static __attribute__((noinline)) void smash_stack(void) {
    static int zeros[32];
    int few[2];
    if (rank == 0) MPI_Send(zeros, 32, MPI_INT, 1, 0, WORLD);
    else MPI_Recv(few, 32, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); /* @smashed */
}

int main(int argc, char **argv) {
    int numbers[8] = {0};
    EXPECT(argc > 1);
    begin();
    MPI_Barrier(WORLD); /* @last */
    if (!strcmp(argv[1], "truncation")) {
        if (rank == 0) MPI_Send(numbers, 4, MPI_INT, 1, 0, WORLD);
        else MPI_Recv(numbers, 3, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE); /* @short */
    } else if (!strcmp(argv[1], "amounts")) {
        MPI_Bcast(numbers, rank == 0 ? 4 : 3, MPI_INT, 0, WORLD); /* @amounts */
    } else if (!strcmp(argv[1], "no_such_rank")) {
        if (rank == 0) MPI_Send(numbers, 1, MPI_INT, size, 0, WORLD); /* @refused */
    } else if (!strcmp(argv[1], "abort")) {
        if (rank == 1) MPI_Abort(WORLD, 1); /* @abort */
    } else if (!strcmp(argv[1], "quit")) {
        if (rank == 1) MPI_Abort(WORLD, 0);
    } else if (!strcmp(argv[1], "smashed")) {
        smash_stack();
    } else if (rank == 1) {
        return 0;
    }
    /* Open MPI 4's mpirun can hang or crash if one rank fails while another enters MPI_Finalize. */
    sleep(2);
    MPI_Finalize();
    return 0;
}
