/* Each rank solves its part, and then all meet. Rank 1 never converges. */
#include <mpi.h>

static void iterate(volatile double error) {
    while (error > 0) continue;
}

static void solve(int rank) {
    iterate(rank == 1);
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv) {
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    solve(rank);
    return MPI_Finalize();
}
