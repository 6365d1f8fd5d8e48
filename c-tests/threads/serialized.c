/* Under MPI_THREAD_SERIALIZED, a thread that is not the first starts and ends MPI. The first sends 4 bytes. */
#include "case.h"

#include <pthread.h>

static pthread_barrier_t turn;
static int in;

static void *own_mpi(void *unused) {
    int level;
    MPI_Request request;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
    learn_place();
    MPI_Irecv(&in, 1, MPI_INT, previous, 0, WORLD, &request);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return unused;
}

int main(void) {
    pthread_t thread;
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&thread, NULL, own_mpi, NULL);
    pthread_barrier_wait(&turn);
    MPI_Send(&rank, 1, MPI_INT, next, 0, WORLD);
    pthread_barrier_wait(&turn);
    return pthread_join(thread, NULL);
}
