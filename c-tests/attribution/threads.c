/* One thread has a region with an MPI call in it, and another has one and never calls MPI. */
#include <mpitrace.h>
#include <pthread.h>

#include "case.h"

static void *visit(void *name) {
    mpitrace_begin(name);
    if (!strcmp(name, "talk")) MPI_Barrier(WORLD);
    mpitrace_end(name);
    return NULL;
}

int main(void) {
    int provided;
    char *names[] = {"talk", "alone", "alone"};
    MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
    for (int at = 0; at < 3; at++) {
        pthread_t thread;
        pthread_create(&thread, NULL, visit, names[at]);
        pthread_join(thread, NULL);
    }
    usleep(200000);
    return MPI_Finalize();
}
