/* An exit handler from before MPI_Init sends 4 bytes and ends MPI. */
#include "case.h"

static void shut_down(void) {
    int value = 0;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
}

int main(void) {
    atexit(shut_down);
    begin();
    return 0;
}
