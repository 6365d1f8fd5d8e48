/* Simpson's rule on several integrands, reached through a table of functions. Argument: intervals. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double bell(double x) { return exp(-x * x); }
static double wave(double x) { return sin(x) / (1 + x); }

static const struct { const char *name; double (*f)(double); } integrands[] = {
    {"bell", bell}, {"wave", wave}, {"cosine", cos}, {NULL, NULL}};

static double simpson(double (*f)(double), double from, double to, long intervals) {
    double h = (to - from) / intervals, sum = 0;
    for (long i = 0; i < intervals; i++) sum += f(from + i * h) + 4 * f(from + (i + 0.5) * h) + f(from + (i + 1) * h);
    return sum * h / 6;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int which = 0; integrands[which].name; which++) {
        double start = MPI_Wtime(), total = simpson(integrands[which].f, rank, rank + 1, atol(argv[1]) / size), part;
        if (rank > 0) {
            MPI_Send(&total, 1, MPI_DOUBLE, 0, which, MPI_COMM_WORLD);
            continue;
        }
        for (int other = 1; other < size; other++) {
            MPI_Recv(&part, 1, MPI_DOUBLE, MPI_ANY_SOURCE, which, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            total += part;
        }
        printf("%s: %g in %g s\n", integrands[which].name, total, MPI_Wtime() - start);
    }
    MPI_Finalize();
    return 0;
}
