/* Opens empty parallel regions of two threads on GCC's runtime, and prints the nanoseconds that one takes: as compiled
 * code opens it, and past the tracer's hook. The two take turns in short rounds, so that both meet the same machine. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROUNDS = 301, REGIONS = 1000 };

typedef void Parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags);
Parallel GOMP_parallel;

static void empty(void *data) { (void)data; }

static int ascending(const void *a, const void *b) {
    double first = *(const double *)a, second = *(const double *)b;
    return (first > second) - (first < second);
}

static double median(double *values) {
    qsort(values, ROUNDS, sizeof *values, ascending);
    return values[ROUNDS / 2];
}

int main(void) {
    int level;
    double plain[ROUNDS], added[ROUNDS];
    Parallel *unhooked = (Parallel *)dlsym(RTLD_DEFAULT, "GOMP_parallel");
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    for (int round = 0; round < ROUNDS; round++) {
        double start = MPI_Wtime();
        for (int region = 0; region < REGIONS; region++) unhooked(empty, NULL, 2, 0);
        double middle = MPI_Wtime();
        for (int region = 0; region < REGIONS; region++) GOMP_parallel(empty, NULL, 2, 0);
        plain[round] = 1e9 * (middle - start) / REGIONS;
        added[round] = 1e9 * (MPI_Wtime() - middle) / REGIONS - plain[round];
    }
    printf("{\"plain\": %.1f, \"added\": %.1f}\n", median(plain), median(added));
    return MPI_Finalize();
}
