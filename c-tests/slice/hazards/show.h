/* Each hazard computes a number in some awkward way and shows it as the size of a message.
 * A line that is marked "gone" must be removed. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, size;

static inline void show(long value) {
    static char out[1009], in[1009];
    MPI_Sendrecv(out, (int)((unsigned long)value % 1009), MPI_CHAR, 0, 999, in, 1009, MPI_CHAR, 0, 999, MPI_COMM_SELF,
                 MPI_STATUS_IGNORE);
}

static void hazards(void);

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    hazards();
    MPI_Finalize();
    return 0;
}
