/* Makes 400,000 calls with ever new tags, says so, and goes on slowly until the file `go` is there. Then it hangs. */
#include "case.h"

int main(void) {
    int value;
    begin();
    for (int round = 0; round < 400000; round++)
        MPI_Sendrecv(&rank, 1, MPI_INT, 0, round * 7919u % 32749, &value, 1, MPI_INT, 0, MPI_ANY_TAG, WORLD,
                     MPI_STATUS_IGNORE);
    puts("busy");
    fflush(stdout);
    while (access("go", F_OK) != 0) usleep(5000), MPI_Barrier(WORLD);
    MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
}
