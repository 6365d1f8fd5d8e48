/* Counts the primes below doubling limits, in an old style: global counters and a goto. Argument: limit. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int rank, size, i, j, limit, found;

void count(void) {
    found = 0;
    for (i = 2 + rank; i <= limit; i += size) {
        for (j = 2; j < i; j++)
            if (i % j == 0) goto composite;
        found++;
    composite:;
    }
}

int main(int argc, char **argv) {
    int total;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    limit = 1;
    while (limit <= atoi(argv[1])) {
        MPI_Bcast(&limit, 1, MPI_INT, 0, MPI_COMM_WORLD);
        count();
        MPI_Reduce(&found, &total, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
        if (rank == 0) printf("%d primes up to %d\n", total, limit);
        limit *= 2;
    }
    for (i = 0; i < size; i++) MPI_Bcast(&j, 0, MPI_CHAR, i, MPI_COMM_WORLD);
    MPI_Finalize();
    return 0;
}
