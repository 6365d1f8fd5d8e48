/* The ranks enter each of two needless barriers from lines of their own. One of the four is a macro. */
#include <mpi.h>
#include <unistd.h>

#define MEET() MPI_Barrier(MPI_COMM_WORLD)

int main(void) {
    int rank;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < 4; step++) {
        if (rank == 0) usleep(100000);
        if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) usleep(100000);
        if (rank == 0) MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 1) MEET();
    }
    return MPI_Finalize();
}
