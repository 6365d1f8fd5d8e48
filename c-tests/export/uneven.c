/* Four ranks run collectives with uneven blocks. Then each of the first two sends across an inter-communicator. */
#include <mpi.h>

int main(int argc, char **argv) {
    static int out[16], in[16];
    int rank, counts[4] = {1, 2, 3, 4}, places[4] = {0, 4, 8, 12};
    MPI_Comm half, inter;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Gatherv(out, counts[rank], MPI_INT, in, counts, places, MPI_INT, 1, MPI_COMM_WORLD);
    MPI_Scatterv(out, counts, places, MPI_INT, in, counts[rank], MPI_INT, 2, MPI_COMM_WORLD);
    MPI_Allgatherv(out, counts[rank], MPI_INT, in, counts, places, MPI_INT, MPI_COMM_WORLD);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, MPI_COMM_WORLD);

    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank < 2 ? 2 : 0, 0, &inter);
    if (rank == 0) MPI_Send(out, 1, MPI_INT, 1, 0, half);
    if (rank == 1) MPI_Recv(in, 1, MPI_INT, 0, 0, half, MPI_STATUS_IGNORE);
    if (rank < 2) MPI_Send(out, 2, MPI_INT, 1 - rank, 0, inter);
    if (rank >= 2) MPI_Recv(in, 2, MPI_INT, 3 - rank, 0, inter, MPI_STATUS_IGNORE);
    MPI_Finalize();
    return 0;
}
