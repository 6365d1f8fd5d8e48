/* A thread sends 4 bytes, and 8 more from a destructor of its data. Another is still alive at MPI_Finalize. */
#include "case.h"

#include <pthread.h>

static pthread_key_t key;
static pthread_barrier_t sent;

static void send_ints(void *count) {
    int data[4] = {0};
    MPI_Sendrecv_replace(data, (int)(size_t)count, MPI_INT, rank, 0, rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void *brief(void *unused) {
    send_ints((void *)1);
    pthread_key_create(&key, send_ints); /* Made after any key of the tracer's, so destroyed after it. */
    pthread_setspecific(key, (void *)2);
    return unused;
}

static void *lasting(void *unused) {
    send_ints((void *)4);
    pthread_barrier_wait(&sent);
    pause();
    return unused;
}

int main(void) {
    pthread_t thread;
    begin_threaded();
    pthread_create(&thread, NULL, brief, NULL);
    pthread_join(thread, NULL);
    pthread_barrier_init(&sent, NULL, 2);
    pthread_create(&thread, NULL, lasting, NULL);
    pthread_barrier_wait(&sent);
    return MPI_Finalize();
}
