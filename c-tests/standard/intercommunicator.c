/* World rank 1 faces the group of world ranks 2 and 0, in that order. */
#include "case.h"

#define ON(name, call)                           \
    do {                                         \
        MPI_Comm comm = named_copy(inter, name); \
        call;                                    \
        MPI_Comm_free(&comm);                    \
    } while (0)

int main(void) {
    static int out[64], in[64];
    MPI_Comm local, inter, merged;
    begin();
    int alone = rank == 1;
    MPI_Comm_split(WORLD, alone, -rank, &local);
    MPI_Intercomm_create(local, 0, WORLD, alone ? 2 : 1, 7, &inter);

    if (alone) MPI_Send(out, 3, MPI_INT, 1, 0, inter);
    if (rank == 0) MPI_Recv(in, 8, MPI_INT, MPI_ANY_SOURCE, 0, inter, MPI_STATUS_IGNORE);

    int root_1 = alone ? MPI_ROOT : 0, root_0 = alone ? 1 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    int counts[2] = {1, 2}, places[2] = {0, 8}, own = rank == 2 ? 1 : 2;
    ON("bcast", MPI_Bcast(out, 5, MPI_INT, root_0, comm));
    ON("reduce", MPI_Reduce(out, in, 6, MPI_INT, MPI_SUM, root_0, comm));
    ON("gather", MPI_Gather(out, 2, MPI_INT, in, 2, MPI_INT, root_1, comm));
    ON("scatterv", MPI_Scatterv(out, counts, places, MPI_INT, in, own, MPI_INT, root_1, comm));
    ON("allgather", MPI_Allgather(out, alone ? 3 : 4, MPI_INT, in, alone ? 4 : 3, MPI_INT, comm));
    ON("allreduce", MPI_Allreduce(out, in, 7, MPI_INT, MPI_SUM, comm));
    int *each = alone ? counts : &own;
    ON("alltoallv", MPI_Alltoallv(out, each, places, MPI_INT, in, each, places, MPI_INT, comm));
    /* Each group reduces 6 items, which are scattered over the other group. */
    ON("reduce_scatter_block", MPI_Reduce_scatter_block(out, in, alone ? 6 : 3, MPI_INT, MPI_SUM, comm));

    MPI_Intercomm_merge(inter, alone, &merged);
    if (rank == 2) MPI_Send(out, 1, MPI_INT, 2, 0, merged);
    if (alone) MPI_Recv(in, 1, MPI_INT, 0, 0, merged, MPI_STATUS_IGNORE);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&local);
    return MPI_Finalize();
}
