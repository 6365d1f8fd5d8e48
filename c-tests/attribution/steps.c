/* 30 steps with a solver of varying length and output in every fifth. The one with index 17 is slow. */
#include "case.h"

static int out, in;

static void halo(void) { MPI_Sendrecv(&out, 1, MPI_INT, next, 0, &in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE); }
static void dot(void) { MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_SUM, WORLD); }

int main(void) {
    begin();
    halo();
    for (int step = 0; step < 30; step++) {
        MPI_Allreduce(&out, &in, 1, MPI_INT, MPI_MIN, WORLD);
        usleep(step == 17 && rank == 1 ? 900000 : 2000);
        for (int round = 0; round < 2 + step * step % 7; round++) halo(), usleep(200), dot(), dot();
        if (step % 5 == 4) MPI_Reduce(&out, &in, 1, MPI_INT, MPI_SUM, 0, WORLD);
    }
    return MPI_Finalize();
}
