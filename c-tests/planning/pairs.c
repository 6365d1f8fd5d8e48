/* Rank r and its mirror image, size - 1 - r, pass 100 bytes back and forth 50 times. */
#include "case.h"

/* A rebuild with -DMOVED has every call on another line. */
#ifdef MOVED
#line 100
#endif

int main(void) {
    char data[100] = {0};
    begin();
    int mirror = size - 1 - rank;
    for (int turn = 0; turn < 100 && mirror != rank; turn++) {
        if ((turn % 2 == 0) == (rank < mirror)) MPI_Send(data, 100, MPI_BYTE, mirror, 0, WORLD);
        else MPI_Recv(data, 100, MPI_BYTE, mirror, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(WORLD);
    MPI_Finalize();
}
