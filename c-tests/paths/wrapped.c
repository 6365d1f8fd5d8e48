/* One wrapper serves two solvers, and only the first of them makes a rank wait. */
#include "case.h"

static int total;

static void wrapper_sum(void) { MPI_Allreduce(&rank, &total, 1, MPI_INT, MPI_SUM, WORLD); }

static void pressure(void) {
    if (rank == 0) usleep(30000);
    wrapper_sum(); /* @pressure */
}

static void velocity(void) { wrapper_sum(); }

int main(void) {
    begin();
    for (int step = 0; step < 10; step++) {
        pressure();
        velocity();
    }
    return MPI_Finalize();
}
