/* Every collective on 3 ranks, in a communicator whose rank r is world rank (r + 1) % 3. The root is 1. */
#include "forms.h"

#ifdef I_MPI_VERSION /* Its persistent scatter fails, with or without a tracer. */
#define MPI_Scatter_init(out, n, ...) MPI_Scatterv_init(out, (Count[]){n, n, n}, places, __VA_ARGS__)
#define MPI_Scatter_init_c(out, n, ...) MPI_Scatterv_init_c(out, (Count[]){n, n, n}, places, __VA_ARGS__)
#endif

int main(void) {
    static int out[256], in[256];
    MPI_Comm turned;
    begin_if_supported();
    int me = previous;
    MPI_Comm_split(WORLD, 0, me, &turned);

    /* Rank r's own block has r items, so rank 0's is empty. From rank a to rank b go 2 a + b items. */
    Count own[3] = {0, 1, 2}, to[3], from[3];
    Offset places[3] = {0, 16, 32}, byte_places[3] = {0, 128, 256};
    MPI_Datatype by_receiver[3] = {MPI_CHAR, MPI_SHORT, MPI_DOUBLE}, mine[3];
    for (int peer = 0; peer < 3; peer++) {
        to[peer] = 2 * me + peer;
        from[peer] = 2 * peer + me;
        mine[peer] = by_receiver[me];
    }

    EVERY_FORM(turned, Bcast, Ibcast, out, 5, MPI_INT, 1);
    EVERY_FORM(turned, Gather, Igather, out, 2, MPI_INT, in, 2, MPI_INT, 1);
    EVERY_FORM(turned, Gatherv, Igatherv, out, me, MPI_INT, in, own, places, MPI_INT, 1);
    EVERY_FORM(turned, Scatter, Iscatter, out, 3, MPI_INT, in, 3, MPI_INT, 1);
    EVERY_FORM(turned, Scatterv, Iscatterv, out, own, places, MPI_INT, in, me, MPI_INT, 1);
    EVERY_FORM(turned, Allgather, Iallgather, out, 4, MPI_INT, in, 4, MPI_INT);
    EVERY_FORM(turned, Allgatherv, Iallgatherv, out, me, MPI_INT, in, own, places, MPI_INT);
    EVERY_FORM(turned, Alltoall, Ialltoall, out, 6, MPI_INT, in, 6, MPI_INT);
    EVERY_FORM(turned, Alltoallv, Ialltoallv, out, to, places, MPI_INT, in, from, places, MPI_INT);
    EVERY_FORM(turned, Alltoallw, Ialltoallw, out, to, byte_places, by_receiver, in, from, byte_places, mine);
    EVERY_FORM(turned, Reduce, Ireduce, out, in, 7, MPI_INT, MPI_SUM, 1);
    EVERY_FORM(turned, Allreduce, Iallreduce, out, in, 8, MPI_INT, MPI_MAX);
    EVERY_FORM(turned, Reduce_scatter, Ireduce_scatter, out, in, own, MPI_INT, MPI_SUM);
    EVERY_FORM(turned, Reduce_scatter_block, Ireduce_scatter_block, out, in, 9, MPI_INT, MPI_SUM);
    EVERY_FORM(turned, Scan, Iscan, out, in, 10, MPI_INT, MPI_SUM);
    EVERY_FORM(turned, Exscan, Iexscan, out, in, 11, MPI_INT, MPI_SUM);

    MPI_Request request;
    MPI_Barrier(turned);
    MPI_Ibarrier(turned, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Comm_free(&turned);
    return MPI_Finalize();
}
