/* Rank 0 sends 4 partitions of 8 doubles, 3 times. Rank 1 receives them as 2 partitions. */
#include "case.h"

int main(void) {
    begin();
#if HAS_MPI_4
    static double data[32];
    MPI_Request request;
    if (rank == 0) MPI_Psend_init(data, 4, 8, MPI_DOUBLE, 1, 0, WORLD, MPI_INFO_NULL, &request);
    if (rank == 1) MPI_Precv_init(data, 2, 16, MPI_DOUBLE, 0, 0, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 3; round++) {
        MPI_Start(&request);
        if (rank == 0) {
            MPI_Pready(0, request);
            MPI_Pready_range(1, 2, request);
            MPI_Pready_list(1, (int[]){3}, request);
        }
        for (int arrived = rank == 0; !arrived;) MPI_Parrived(request, 0, &arrived);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Request_free(&request);
#endif
    MPI_Finalize();
    return HAS_MPI_4 ? 0 : UNSUPPORTED;
}
