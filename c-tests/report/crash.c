// Both ranks pass 1,000 barriers. Then rank 1 crashes outside MPI, while rank 0 waits for it.
#include <mpi.h>
#include <stddef.h>

int main(int argc, char **argv) {
    int rank;
    volatile int *volatile nowhere = NULL;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int round = 0; round < 1000; round++) MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1) {
        // The test names the next line.
        *nowhere = 1;
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
