/* A thread with a stack of 32 KiB, as task libraries make them, sends 4 bytes. */
#include "case.h"

#include <limits.h>
#include <pthread.h>

static void *work(void *unused) {
    int value = 0;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, rank, 0, rank, 0, WORLD, MPI_STATUS_IGNORE);
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_attr_t attributes;
    begin_threaded();
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, PTHREAD_STACK_MIN > 32768 ? PTHREAD_STACK_MIN : 32768);
    EXPECT(pthread_create(&thread, &attributes, work, NULL) == 0);
    pthread_join(thread, NULL);
    return MPI_Finalize();
}
