/* Moves to another folder after MPI_Init, where a new thread then sends 4 bytes. */
#include "case.h"

#include <pthread.h>

static void *work(void *unused) {
    int value = 0;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

int main(void) {
    pthread_t thread;
    begin_threaded();
    EXPECT(chdir("elsewhere") == 0);
    pthread_create(&thread, NULL, work, NULL);
    pthread_join(thread, NULL);
    return MPI_Finalize();
}
