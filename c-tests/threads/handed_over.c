/* 50 messages of 12 bytes each way. One thread makes the handles, one starts the requests, one ends them. */
#include "case.h"

#include <pthread.h>

static int out[3], in[50][6];
static MPI_Request requests[100];
static MPI_Datatype triple;
static MPI_Comm comm;

static void *start(void *unused) {
    for (int i = 0; i < 50; i++) {
        MPI_Irecv(in[i], 2, triple, MPI_ANY_SOURCE, i, comm, &requests[2 * i]);
        MPI_Isend(out, 1, triple, rank, i, comm, &requests[2 * i + 1]);
    }
    return unused;
}

static void *finish(void *unused) {
    for (int i = 99; i >= 50; i--) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    MPI_Waitall(50, requests, MPI_STATUSES_IGNORE);
    return unused;
}

static void on_new_thread(void *(*work)(void *)) {
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, work, NULL) == 0);
    pthread_join(thread, NULL);
}

int main(void) {
    begin_threaded();
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    on_new_thread(start);
    on_new_thread(finish);
    MPI_Type_free(&triple);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
