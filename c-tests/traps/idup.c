/* Two copies of a reversed world are made at once. World rank 1 sends 4 bytes on one and 8 on the other. */
#include "case.h"

int main(void) {
    int data[2] = {0};
    MPI_Comm reversed, copies[2];
    MPI_Request requests[2];
    begin();
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Comm_idup(reversed, &copies[0], &requests[0]);
#if HAS_MPI_4
    MPI_Comm_idup_with_info(reversed, MPI_INFO_NULL, &copies[1], &requests[1]);
#else
    MPI_Comm_idup(reversed, &copies[1], &requests[1]);
#endif
    MPI_Wait(&requests[rank], MPI_STATUS_IGNORE);
    MPI_Wait(&requests[1 - rank], MPI_STATUS_IGNORE);
    for (int i = 0; i < 2; i++) {
        named(copies[i], i ? "second" : "first");
        if (rank == 1) MPI_Send(data, i + 1, MPI_INT, 1, 0, copies[i]);
        if (rank == 0) MPI_Recv(data, 2, MPI_INT, 0, 0, copies[i], MPI_STATUS_IGNORE);
        MPI_Comm_free(&copies[i]);
    }
    MPI_Comm_free(&reversed);
    return MPI_Finalize();
}
