/* An exit handler from before MPI_Init sends 4 bytes and ends MPI. */
#include "case.h"

static void shut_down(void) {
    int value = 0;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    /* Traced or not, MPICH 5 ends the other ranks as soon as one has exited in this way. */
    fclose(fopen(rank == 0 ? "first" : "second", "w"));
    while (access("first", F_OK) != 0 || access("second", F_OK) != 0) usleep(5000);
}

int main(void) {
    atexit(shut_down);
    begin();
    return 0;
}
