/* Bucket sort. The keys decide the sizes of the messages; sorting them afterwards decides nothing.
 * Argument: keys. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static int ascending(const void *a, const void *b) { return *(const int *)a - *(const int *)b; }

static void starts_of(const int *counts, int *starts, int size) {
    starts[0] = 0;
    for (int i = 1; i <= size; i++) starts[i] = starts[i - 1] + counts[i - 1];
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int n = atoi(argv[1]) / size, out[size], in[size], out_starts[size + 1], in_starts[size + 1], next[size + 1];
    int *keys = malloc(n * sizeof *keys), *grouped = malloc(n * sizeof *keys);
    unsigned seed = rank;
    for (int i = 0; i < size; i++) out[i] = 0;
    for (int i = 0; i < n; i++) {
        keys[i] = rand_r(&seed) % (1000 * size);
        out[keys[i] / 1000]++;
    }
    MPI_Alltoall(out, 1, MPI_INT, in, 1, MPI_INT, MPI_COMM_WORLD);
    starts_of(out, out_starts, size), starts_of(in, in_starts, size);
    starts_of(out, next, size);
    for (int i = 0; i < n; i++) grouped[next[keys[i] / 1000]++] = keys[i];
    int *mine = malloc((in_starts[size] + 1) * sizeof *mine);
    MPI_Alltoallv(grouped, out, out_starts, MPI_INT, mine, in, in_starts, MPI_INT, MPI_COMM_WORLD);
    qsort(mine, in_starts[size], sizeof *mine, ascending);
    printf("median of rank %d: %d\n", rank, mine[in_starts[size] / 2]);
    MPI_Finalize();
    return 0;
}
