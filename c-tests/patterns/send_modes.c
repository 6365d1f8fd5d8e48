/* Rank 0 sends one message in each mode, of 1, 2, 4 ... 128 bytes. */
#include "case.h"

int main(void) {
    static char out[128], in[8][128], pool[4096];
    MPI_Request requests[8];
    begin();
    if (rank == 1)
        for (int tag = 0; tag < 8; tag++) MPI_Irecv(in[tag], 128, MPI_CHAR, 0, tag, WORLD, &requests[tag]);
    MPI_Barrier(WORLD); /* A ready send needs its receive posted. */
    if (rank == 0) {
        void *detached;
        int length;
        MPI_Buffer_attach(pool, sizeof pool);
        MPI_Send(out, 1, MPI_CHAR, 1, 0, WORLD);
        MPI_Ssend(out, 2, MPI_CHAR, 1, 1, WORLD);
        MPI_Bsend(out, 4, MPI_CHAR, 1, 2, WORLD);
        MPI_Rsend(out, 8, MPI_CHAR, 1, 3, WORLD);
        MPI_Isend(out, 16, MPI_CHAR, 1, 4, WORLD, &requests[0]);
        MPI_Issend(out, 32, MPI_CHAR, 1, 5, WORLD, &requests[1]);
        MPI_Ibsend(out, 64, MPI_CHAR, 1, 6, WORLD, &requests[2]);
        MPI_Irsend(out, 128, MPI_CHAR, 1, 7, WORLD, &requests[3]);
        MPI_Buffer_detach(&detached, &length);
    }
    MPI_Waitall(rank == 0 ? 4 : 8, requests, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
