/* A matrix product by blocks of rows. One helper allocates both the counts and the data. Argument: order. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define AT(matrix, i, j) (matrix)[(i) * n + (j)]

static void *allocate(size_t count, size_t each) {
    void *memory = calloc(count + 1, each);
    if (memory == NULL) exit(1);
    return memory;
}

static void multiply(int rows, int n, const double *a, const double *b, double *c) {
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < n; j++)
            for (int k = 0; k < n; k++) AT(c, i, j) += AT(a, i, k) * AT(b, k, j);
}

int main(int argc, char **argv) {
    int rank, size, n = 0, i;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) sscanf(argv[1], "%d", &n);
    MPI_Bcast(&n, 1, MPI_INT, 0, MPI_COMM_WORLD);
    int *counts = allocate(size, sizeof(int)), *starts = allocate(size, sizeof(int));
    for (i = 0; i < size; i++) {
        counts[i] = (n / size + (i < n % size)) * n;
        starts[i + 1] = starts[i] + counts[i];
    }
    double *a = allocate(n * n, sizeof *a), *b = allocate(n * n, sizeof *b), *c = allocate(n * n, sizeof *c);
    double *my_a = allocate(counts[rank], sizeof *a), *my_c = allocate(counts[rank], sizeof *c);
    if (rank == 0)
        for (i = 0; i < n * n; i++) a[i] = rand() % 7, b[i] = rand() % 5;
    MPI_Scatterv(a, counts, starts, MPI_DOUBLE, my_a, counts[rank], MPI_DOUBLE, 0, MPI_COMM_WORLD);
    MPI_Bcast(b, n * n, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    multiply(counts[rank] / n, n, my_a, b, my_c);
    MPI_Gatherv(my_c, counts[rank], MPI_DOUBLE, c, counts, starts, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (rank == 0) printf("%g\n", c[n + 1]);
    MPI_Finalize();
    return 0;
}
