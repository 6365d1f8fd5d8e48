/* Rank 0 sends 1, 2, 4, 8 and 16 ints through the _c forms, and the ranks swap 32 ints. */
#include "case.h"

int main(void) {
    begin();
#if MPI_VERSION >= 4
    static int out[32], in[5][32];
    MPI_Request requests[2];
    MPI_Message message;
    MPI_Datatype sixteen;
    MPI_Type_vector_c(4, 4, 5, MPI_INT, &sixteen);
    MPI_Type_commit(&sixteen);
    if (rank == 0) {
        MPI_Send_c(out, 1, MPI_INT, 1, 0, WORLD);
        MPI_Ssend_c(out, 2, MPI_INT, 1, 1, WORLD);
        MPI_Isend_c(out, 4, MPI_INT, 1, 2, WORLD, &requests[0]);
        MPI_Send_init_c(out, 8, MPI_INT, 1, 3, WORLD, &requests[1]);
        MPI_Start(&requests[1]);
        MPI_Send_c(out, 1, sixteen, 1, 4, WORLD);
    } else {
        /* A count that does not fit an int, and whose lower half is zero. */
        MPI_Recv_c(in[0], (MPI_Count)1 << 32, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Mprobe(0, 1, WORLD, &message, MPI_STATUS_IGNORE);
        MPI_Mrecv_c(in[1], 32, MPI_INT, &message, MPI_STATUS_IGNORE);
        MPI_Irecv_c(in[2], 32, MPI_INT, 0, 2, WORLD, &requests[0]);
        MPI_Recv_init_c(in[3], 32, MPI_INT, 0, 3, WORLD, &requests[1]);
        MPI_Start(&requests[1]);
        MPI_Recv_c(in[4], 1, sixteen, 0, 4, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[1]);
    MPI_Type_free(&sixteen);
    MPI_Sendrecv_c(out, 32, MPI_INT, next, 5, in[0], 32, MPI_INT, previous, 5, WORLD, MPI_STATUS_IGNORE);
#endif
    MPI_Finalize();
    return MPI_VERSION >= 4 ? 0 : UNSUPPORTED;
}
