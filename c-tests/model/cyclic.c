/* The ranks take the points in turn, and `main` ends with its way out for errors. The argument is the points. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double integrate(int points, int rank, int size) {
    double sum = 0;
    for (int i = 0; i < points; i++) { /* @turns */
        if (i % size != rank) continue;
        sum += sin(i) + cos(i) + tan(i);
    }
    for (int i = 0; i < points; i++) /* @root */
        if (size == 2 || rank == 0) sum += sin(i) + cos(i) + tan(i);
    for (int i = 0; i < points; i++) /* @numbers */
        if (sin(i + sum) > 0) sum += cos(i) + tan(i);
    return sum;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    if (argc < 2) {
        MPI_Finalize();
        return 3;
    }
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int points = atoi(argv[1]);
    double sum = integrate(points, rank, size);
    if (MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD) != MPI_SUCCESS) goto failed;
    if (rank == 0) printf("%f\n", sum);
    MPI_Finalize();
    return 0;
failed:
    MPI_Abort(MPI_COMM_WORLD, 1);
    return 1;
}
