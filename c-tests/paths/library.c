/* A library that is built without line information, and calls MPI two frames deep. */
#include <mpi.h>

int store_flushes;

__attribute__((noinline)) static void agree(void) {
    MPI_Barrier(MPI_COMM_WORLD);
    store_flushes++;
}

void store_close(void);
void store_close(void) {
    agree();
    store_flushes++;
}
