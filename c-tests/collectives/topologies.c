/* On 3 ranks, 4 bytes go along each edge of each kind of topology. */
#include "case.h"

static void use(MPI_Comm comm, const char *name) {
    int out[8] = {0}, in[8];
    if (named(comm, name) == MPI_COMM_NULL) return;
    MPI_Comm copy = named_copy(comm, name); /* A copy keeps the topology. */
    MPI_Comm_free(&comm);
    MPI_Neighbor_alltoall(out, 1, MPI_INT, in, 1, MPI_INT, copy);
    MPI_Comm_free(&copy);
}

int main(void) {
    MPI_Comm comm;
    begin();
    MPI_Cart_create(WORLD, 1, (int[]){3}, (int[]){0}, 0, &comm);
    use(comm, "line");
    /* Both neighbours in the first dimension are the other rank, and both in the second are oneself. */
    MPI_Cart_create(WORLD, 2, (int[]){2, 1}, (int[]){1, 1}, 0, &comm);
    use(comm, "torus");
    MPI_Graph_create(WORLD, 3, (int[]){1, 2, 4}, (int[]){2, 2, 0, 1}, 0, &comm);
    use(comm, "star");
    /* Rank 0 declares an edge between two others. */
    MPI_Dist_graph_create(WORLD, rank == 0, (int[]){2}, (int[]){1}, (int[]){1}, (int[]){1}, MPI_INFO_NULL, 0, &comm);
    use(comm, "edge");
    return MPI_Finalize();
}
