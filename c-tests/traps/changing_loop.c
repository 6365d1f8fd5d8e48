/* One rank makes the same calls round after round, as the tracer comes to expect, and then one thing
 * at a time changes behind the same arguments. */
#include "case.h"

static int out[64], in[64];

static void note(MPI_Comm *comm, int *code, ...) {
    (void)code;
    MPI_Barrier(*comm);
}

__attribute__((noinline)) static void exchange(MPI_Datatype type, int count, int tag, MPI_Comm comm) {
    MPI_Request receive, send;
    MPI_Irecv(in, 16, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &receive);
    MPI_Isend(out, count, type, 0, tag, comm, &send);
    MPI_Wait(&send, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
}

__attribute__((noinline)) static int poll(int times, int tag, MPI_Comm comm) {
    int found = 0, flag;
    while (times--) {
        MPI_Iprobe(0, tag, comm, &flag, MPI_STATUS_IGNORE);
        found += flag;
    }
    return found;
}

int main(void) {
    MPI_Errhandler handler;
    MPI_Request pending;
    begin();
    MPI_Comm_create_errhandler(note, &handler);
    for (int round = 0; round < 12; round++) {
        /* A new datatype and communicator get the handles of the freed ones. */
        MPI_Datatype type;
        MPI_Comm comm = named_copy(WORLD, round % 2 ? "odd" : "even");
        MPI_Comm_set_errhandler(comm, handler);
        MPI_Type_contiguous(1 + round % 3, MPI_INT, &type);
        MPI_Type_commit(&type);
        for (int step = 0; step < 40; step++) exchange(type, 1 + step / 10 % 2, step / 20, comm);
        EXPECT(poll(5, 7, comm) + poll(5, 8, comm) + poll(5, 7, comm) == 0);
        MPI_Isend(out, 1, MPI_INT, 0, 7, comm, &pending);
        while (!poll(1, 7, comm)) {}
        EXPECT(poll(3, 8, comm) == 0 && poll(3, 7, comm) == 3);
        MPI_Recv(in, 1, MPI_INT, 0, 7, comm, MPI_STATUS_IGNORE);
        MPI_Wait(&pending, MPI_STATUS_IGNORE);
        /* A known call fails, and its handler calls MPI: the last one has no buffer. */
        for (volatile int step = 0; step < 4; step++) {
            MPI_Isend(step == 3 ? NULL : out, 1, MPI_INT, 0, 9, comm, &pending);
            /* MPICH 5 returns success once the handler has returned, so the code does not tell. */
            if (step == 3) break;
            MPI_Recv(in, 1, MPI_INT, 0, 9, comm, MPI_STATUS_IGNORE);
            MPI_Wait(&pending, MPI_STATUS_IGNORE);
        }
        MPI_Type_free(&type);
        MPI_Comm_free(&comm);
    }
    return MPI_Finalize();
}
