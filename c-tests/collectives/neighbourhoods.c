/* Every neighbourhood collective on 3 ranks, along the directed edges 0 -> 1, 0 -> 2 and 2 -> 1. */
#include "forms.h"

int main(void) {
    static int out[64], in[64];
    static const int out_degree[3] = {2, 0, 1}, targets[3][2] = {{2, 1}, {0}, {1}};
    static const int in_degree[3] = {0, 2, 1}, sources[3][2] = {{0}, {0, 2}, {0}};
    MPI_Comm graph;
    begin_if_supported();
    MPI_Dist_graph_create_adjacent(WORLD, in_degree[rank], sources[rank], (int[]){1, 1}, out_degree[rank],
                                   targets[rank], (int[]){1, 1}, MPI_INFO_NULL, 0, &graph);

    /* Rank r's own block has r + 1 items. From rank a to rank b go 2 a + b items. */
    Count own[2], to[2], from[2];
    Offset places[2] = {0, 16};
    MPI_Aint byte_places[2] = {0, 64};
    MPI_Datatype shorts[2] = {MPI_SHORT, MPI_SHORT};
    for (int edge = 0; edge < 2; edge++) {
        own[edge] = sources[rank][edge] + 1;
        to[edge] = 2 * rank + targets[rank][edge];
        from[edge] = 2 * sources[rank][edge] + rank;
    }

    EVERY_FORM(graph, Neighbor_allgather, Ineighbor_allgather, out, 2, MPI_INT, in, 2, MPI_INT);
    EVERY_FORM(graph, Neighbor_allgatherv, Ineighbor_allgatherv, out, rank + 1, MPI_INT, in, own, places, MPI_INT);
    EVERY_FORM(graph, Neighbor_alltoall, Ineighbor_alltoall, out, 3, MPI_INT, in, 3, MPI_INT);
    EVERY_FORM(graph, Neighbor_alltoallv, Ineighbor_alltoallv, out, to, places, MPI_INT, in, from, places, MPI_INT);
    EVERY_FORM(graph, Neighbor_alltoallw, Ineighbor_alltoallw, out, to, byte_places, shorts, in, from, byte_places,
               shorts);
    MPI_Comm_free(&graph);
    return MPI_Finalize();
}
