/* Checks of every shape look at the results of the arithmetic, and never fire. With an argument, the first does. */
#include <assert.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) do { if (!(condition)) MPI_Abort(MPI_COMM_WORLD, 1); } while (0)

static void leave(int status) {
    MPI_Finalize();
    exit(status);
}

static void insist(int fine) {
    if (fine) return;
    fputs("wrong\n", stderr);
    abort();
}

static double total(double part) {
    MPI_Allreduce(MPI_IN_PLACE, &part, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return part;
}

int main(int argc, char **argv) {
    int step = 0;
    double u[9] = {0}, sum = 0;
    MPI_Init(&argc, &argv);
    if (argc > 1) leave(7);
    for (;; step++) {
        for (int i = 0; i < 9; i++) sum += u[i] = 2 + sin(u[i] + i); /* gone */
#ifdef WITH_A_LIBRARY_THAT_IS_NOT_HERE
#include "absent.h"
#endif
        assert(sum > 1); /* @first_check */
        REQUIRE(u[1] > 0.5); /* gone */
        insist(sum > 1); /* gone */
        if (sum < 1) leave(2); /* gone */
        if (sum < 1) goto failed; /* gone */
        if (total(sum) < 1) {
            MPI_Barrier(MPI_COMM_WORLD); /* gone */
            MPI_Finalize(); /* gone */
            return EXIT_FAILURE; /* gone */
        }
        if (sum > 1) MPI_Bcast(u, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
        else exit(3);
        if (sum < 1) exit(4);
        else MPI_Bcast(u, 2, MPI_DOUBLE, 1, MPI_COMM_WORLD);
        if (step == 3) leave(0);
    }
failed:
    MPI_Abort(MPI_COMM_WORLD, 1);
    return 1;
}
