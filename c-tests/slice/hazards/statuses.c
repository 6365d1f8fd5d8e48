/* Checks that fail by a function's result, and a `main` that ends in failure unless it has at most one argument. */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

static double u[9], sum;

static int relax(void) {
    for (int i = 0; i < 9; i++) sum += u[i] = 2 + sin(u[i] + i); /* gone */
    if (sum < 1) return -1; /* gone */
    MPI_Bcast(u, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    if (sum > 1) return 0;
    return -2; /* gone */
}

static int exchange(void) {
    int status = 0;
    if (sum < 1) {
        status = 4; /* gone */
        goto done; /* gone */
    }
    MPI_Bcast(u, 2, MPI_DOUBLE, 1, MPI_COMM_WORLD);
done:
    return status;
}

static double *checked(void) {
    if (sum < 1) return NULL; /* gone */
    MPI_Bcast(u, 3, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return u;
}

static void tidy(void) {
    for (int i = 0; i < 9; i++) /* gone */
        if (u[i] < 0) goto negative; /* gone */
    return; /* gone */
negative: /* gone */
    exit(2); /* gone */
}

static void insist(int status) {
    if (status) abort();
}

/* Its caller goes on, so this is no check. */
static int is_skipped(int step) {
    if (step == 1) return -1;
    MPI_Bcast(u, 4, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return 0;
}

static int run(int argc) {
    if (argc == 2) return 6;
    for (int step = 0; step < 3; step++) {
        int status = relax();
        if (status < 0) return status;
        insist(exchange());
        tidy(); /* gone */
        if (!checked()) exit(5);
        if (is_skipped(step) != 0) continue;
        MPI_Bcast(u, 5, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    }
    return 0;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    if (argc <= 2) {
        int status = run(argc);
        MPI_Finalize();
        return status;
    }
    MPI_Finalize();
    fprintf(stderr, "usage: %s\n", argv[0]);
    return 7;
}
