/* Both ranks wait to receive, beside threads that sleep on a semaphore as a maths library's do, each within
 * a region. Given "right", rank 1 has a further thread, which wakes one of them to send when the test says go. */
#include <pthread.h>
#include <semaphore.h>
#include <string.h>

#include "../../include/mpitrace.h"
#include "case.h"

static sem_t work;

static void *serve(void *unused) {
    mpitrace_begin("serving");
    while (sem_wait(&work) != 0) {}
    MPI_Send(&rank, 1, MPI_INT, 0, 0, WORLD);
    return unused;
}

static void *wake_late(void *unused) {
    while (access("go", F_OK) != 0) usleep(5000);
    sem_post(&work);
    return unused;
}

int main(int argc, char **argv) {
    pthread_t thread;
    int number;
    sem_init(&work, 0, 0);
    pthread_create(&thread, NULL, serve, NULL);
    begin_threaded();
    pthread_create(&thread, NULL, serve, NULL);
    if (rank == 1 && argc > 1 && strcmp(argv[1], "right") == 0) pthread_create(&thread, NULL, wake_late, NULL);
    MPI_Recv(&number, 1, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE); /* @stuck */
    if (rank == 0) MPI_Send(&rank, 1, MPI_INT, 1, 0, WORLD);
    MPI_Finalize();
    return 0;
}
