/* Opens empty parallel regions of two threads, and prints the nanoseconds that one takes. */
#include <mpi.h>
#include <stdio.h>

enum { REGIONS = 500000 };

int main(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    double start = MPI_Wtime();
    for (int region = 0; region < REGIONS; region++) {
#pragma omp parallel num_threads(2)
        __asm__ volatile("");
    }
    printf("{\"nanoseconds\": %.1f}\n", 1e9 * (MPI_Wtime() - start) / REGIONS);
    return MPI_Finalize();
}
