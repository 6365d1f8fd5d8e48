/* Five steps, each with work that every rank repeats and work that the ranks share.
 * The work is sleep, so a laptop can run more ranks than it has cores. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int size;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int step = 0; step < 5; step++) {
        usleep(20000);
        MPI_Barrier(MPI_COMM_WORLD);
        usleep(300000 / size);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
