/* A finished request's handle may go to another thread at once. Thread t of 4 sends itself 500 messages of t + 1 bytes. */
#include "case.h"

#include <pthread.h>

static void *work(void *argument) {
    int tag = (int)(size_t)argument;
    char out[4] = {0}, in[4];
    for (int i = 0; i < 500; i++) {
        MPI_Request requests[2];
        MPI_Irecv(in, 4, MPI_CHAR, MPI_ANY_SOURCE, tag, WORLD, &requests[0]);
        MPI_Issend(out, tag + 1, MPI_CHAR, rank, tag, WORLD, &requests[1]);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    return NULL;
}

int main(void) {
    pthread_t threads[4];
    begin_threaded();
    for (size_t t = 0; t < 4; t++) EXPECT(pthread_create(&threads[t], NULL, work, (void *)t) == 0);
    for (int t = 0; t < 4; t++) pthread_join(threads[t], NULL);
    return MPI_Finalize();
}
