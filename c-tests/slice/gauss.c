/* Gaussian elimination with pivoting. The pivot's owner is the root of the next broadcast, so the
 * communication depends on all of the arithmetic. Argument: order. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int n = atoi(argv[1]), rows = (n - rank + size - 1) / size;
    double (*a)[n] = malloc(rows * sizeof *a), pivot[n], log_determinant = 0;
    char *used = calloc(rows, 1);
    srand(rank + 1);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < n; j++) a[i][j] = rand() / (double)RAND_MAX - 0.5;
    for (int k = 0; k < n; k++) {
        struct { double value; int row; } best = {-1, 0};
        for (int i = 0; i < rows; i++)
            if (!used[i] && fabs(a[i][k]) > best.value) best.value = fabs(a[i][k]), best.row = i * size + rank;
        MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
        if (best.row % size == rank) {
            used[best.row / size] = 1;
            memcpy(pivot, a[best.row / size], sizeof pivot);
        }
        MPI_Bcast(pivot + k, n - k, MPI_DOUBLE, best.row % size, MPI_COMM_WORLD);
        log_determinant += log(best.value);
        for (int i = 0; i < rows; i++) {
            if (used[i]) continue;
            double factor = a[i][k] / pivot[k];
            for (int j = k; j < n; j++) a[i][j] -= factor * pivot[j];
        }
    }
    if (rank == 0) printf("%g\n", log_determinant);
    MPI_Finalize();
    return 0;
}
