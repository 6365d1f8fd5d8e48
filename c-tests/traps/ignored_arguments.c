/* Every argument that MPI ignores is garbage here. On 3 ranks with root 0, each block has 8 bytes. */
#include "case.h"

#include <stdint.h>

#define WILD ((void *)16)
#define WILD_COUNT (-12345)
#ifdef MPI_ABI_VERSION /* MPICH's layer for the standard ABI translates even the datatypes that MPI ignores. */
#define WILD_TYPE MPI_DATATYPE_NULL
#define WILD_TYPES types
#else
#define WILD_TYPE ((MPI_Datatype)(uintptr_t)0x1234568)
#define WILD_TYPES ((void *)wild)
#endif

int main(void) {
    int data[6] = {0}, counts[3] = {2, 2, 2}, places[3] = {0, 2, 4}, byte_places[3] = {0, 8, 16};
    MPI_Datatype types[3] = {MPI_INT, MPI_INT, MPI_INT};
    int *volatile wild = WILD;
    begin();
    if (rank == 0) {
        MPI_Gather(MPI_IN_PLACE, WILD_COUNT, WILD_TYPE, data, 2, MPI_INT, 0, WORLD);
        MPI_Gatherv(MPI_IN_PLACE, WILD_COUNT, WILD_TYPE, data, counts, places, MPI_INT, 0, WORLD);
        MPI_Scatter(data, 2, MPI_INT, MPI_IN_PLACE, WILD_COUNT, WILD_TYPE, 0, WORLD);
        MPI_Scatterv(data, counts, places, MPI_INT, MPI_IN_PLACE, WILD_COUNT, WILD_TYPE, 0, WORLD);
        MPI_Reduce(MPI_IN_PLACE, data, 2, MPI_INT, MPI_SUM, 0, WORLD);
    } else {
        MPI_Gather(data, 2, MPI_INT, wild, WILD_COUNT, WILD_TYPE, 0, WORLD);
        MPI_Gatherv(data, 2, MPI_INT, wild, wild, wild, WILD_TYPE, 0, WORLD);
        MPI_Scatter(wild, WILD_COUNT, WILD_TYPE, data, 2, MPI_INT, 0, WORLD);
        MPI_Scatterv(wild, wild, wild, WILD_TYPE, data, 2, MPI_INT, 0, WORLD);
        MPI_Reduce(data, wild, 2, MPI_INT, MPI_SUM, 0, WORLD);
    }
    MPI_Allgather(MPI_IN_PLACE, WILD_COUNT, WILD_TYPE, data, 2, MPI_INT, WORLD);
    MPI_Allgatherv(MPI_IN_PLACE, WILD_COUNT, WILD_TYPE, data, counts, places, MPI_INT, WORLD);
    MPI_Alltoall(MPI_IN_PLACE, WILD_COUNT, WILD_TYPE, data, 2, MPI_INT, WORLD);
    MPI_Alltoallv(MPI_IN_PLACE, wild, wild, WILD_TYPE, data, counts, places, MPI_INT, WORLD);
    MPI_Alltoallw(MPI_IN_PLACE, wild, wild, WILD_TYPES, data, counts, byte_places, types, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, data, 2, MPI_INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter(MPI_IN_PLACE, data, counts, MPI_INT, MPI_SUM, WORLD);
    MPI_Send(wild, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(wild, 2, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
    return MPI_Finalize();
}
