/* Shortest paths by Floyd and Warshall. The order and the rows are both broadcast as integers. Argument: order. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define EACH(i, n) for (int i = 0; i < (n); i++)

int main(int argc, char **argv) {
    int rank, size, n;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == 0) n = atoi(argv[1]);
    MPI_Bcast(&n, 1, MPI_INT, 0, MPI_COMM_WORLD);
    int rows = (n + size - 1) / size;
    int **distance = calloc(rows, sizeof *distance), *spare = malloc(n * sizeof *spare);
    EACH(i, rows) distance[i] = malloc(n * sizeof **distance);
    EACH(i, rows) EACH(j, n) distance[i][j] = 1 + (i * 31 + j * 17 + rank) % 101;
    EACH(k, n) {
        int *through = k % size == rank ? distance[k / size] : spare;
        MPI_Bcast(through, n, MPI_INT, k % size, MPI_COMM_WORLD);
        EACH(i, rows) EACH(j, n) distance[i][j] = MIN(distance[i][j], distance[i][k] + through[j]);
    }
    printf("%d\n", distance[0][n - 1]);
    EACH(i, rows) free(distance[i]);
    MPI_Finalize();
    return 0;
}
