/* Two functions for held_lock.py, which exchange one integer. */
#include <mpi.h>
#include <stdatomic.h>

static atomic_int is_receiving;

void send_when_awaited(void) {
    int value = 1;
    while (!is_receiving) continue;
    MPI_Send(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
}

void receive(void) {
    int value;
    is_receiving = 1;
    MPI_Recv(&value, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}
