/* 3,000 threads, four at a time, each send 4 bytes. Then the rank says so, and waits for the file `go`. */
#include "case.h"

#include <pthread.h>

static void *work(void *tag) {
    int value = 0;
    MPI_Sendrecv_replace(&value, 1, MPI_INT, rank, (int)(size_t)tag, rank, (int)(size_t)tag, WORLD, MPI_STATUS_IGNORE);
    return NULL;
}

int main(void) {
    pthread_t threads[4];
    begin_threaded();
    for (int batch = 0; batch < 750; batch++) {
        for (size_t t = 0; t < 4; t++) EXPECT(pthread_create(&threads[t], NULL, work, (void *)t) == 0);
        for (int t = 0; t < 4; t++) pthread_join(threads[t], NULL);
    }
    await_go("joined");
    return MPI_Finalize();
}
