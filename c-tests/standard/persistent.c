/* Sends of 4, 8, 12 and 16 bytes, one in each mode, are started 5 times. One more is never started. */
#include "case.h"

int main(void) {
    static int out[4], in[4][4];
    static char pool[8192];
    MPI_Request sends[5], receives[4];
    void *detached;
    int length;
    begin();
    MPI_Buffer_attach(pool, sizeof pool);
    MPI_Send_init(out, 1, MPI_INT, next, 0, WORLD, &sends[0]);
    MPI_Ssend_init(out, 2, MPI_INT, next, 1, WORLD, &sends[1]);
    MPI_Bsend_init(out, 3, MPI_INT, next, 2, WORLD, &sends[2]);
    MPI_Rsend_init(out, 4, MPI_INT, next, 3, WORLD, &sends[3]);
    MPI_Send_init(out, 4, MPI_INT, next, 4, WORLD, &sends[4]);
    for (int tag = 0; tag < 4; tag++) MPI_Recv_init(in[tag], 4, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &receives[tag]);
    for (int round = 0; round < 5; round++) {
        MPI_Startall(4, receives);
        MPI_Barrier(WORLD);
        for (int i = 0; i < 4; i++) MPI_Start(&sends[i]);
        MPI_Waitall(5, sends, MPI_STATUSES_IGNORE);
        MPI_Waitall(4, receives, MPI_STATUSES_IGNORE);
        MPI_Wait(&receives[0], MPI_STATUS_IGNORE); /* It is inactive, so this receives nothing. */
    }
    for (int i = 0; i < 5; i++) MPI_Request_free(&sends[i]);
    for (int i = 0; i < 4; i++) MPI_Request_free(&receives[i]);
    MPI_Buffer_detach(&detached, &length);
    return MPI_Finalize();
}
