/* Both ranks wait to receive. That is no deadlock, since rank 1 has a thread that sends when the test
 * says go. The thread is older than MPI, and has not called it yet. */
#include <pthread.h>

#include "case.h"

static void *send_late(void *unused) {
    while (access("go", F_OK) != 0) usleep(5000);
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    return unused;
}

int main(void) {
    pthread_t thread;
    int number;
    pthread_create(&thread, NULL, send_late, NULL);
    begin_threaded();
    MPI_Recv(&number, 1, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
    pthread_join(thread, NULL);
    MPI_Finalize();
    return 0;
}
