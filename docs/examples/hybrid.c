/* Five steps, each with serial code and a parallel loop whose rounds differ in length.
 * The work is sleep, so a laptop can run more threads than it has cores. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    for (int step = 0; step < 5; step++) {
        usleep(40000);
#pragma omp parallel for num_threads(4)
        for (int row = 1; row <= 4; row++) usleep(10000 * row);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    return MPI_Finalize();
}
