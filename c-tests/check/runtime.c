/* A runtime that says farewell to each rank as it shuts MPI down, and never receives that. Two ranks.
 * With LIBRARY defined this is the runtime, and otherwise its user, who loses a message too if given an argument. */
#include <mpi.h>

void runtime_end(void);

#ifdef LIBRARY
void runtime_end(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Send(&rank, 1, MPI_INT, 1 - rank, 9, MPI_COMM_WORLD);
    MPI_Finalize();
    __asm__ volatile(""); /* No tail call. */
}
#else
int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc > 1) MPI_Send(&argc, 1, MPI_INT, 0, 1, MPI_COMM_WORLD); /* @lost */
    runtime_end();
    return 0;
}
#endif
