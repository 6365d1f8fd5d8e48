/* Times the tracer's own start-up and shut-down, apart from MPI's, which take a hundred times as long
 * and vary by more than that. Preloaded after the tracer, it notes how long MPI itself takes. Its
 * line goes with that of calls.c, which has the time from outside. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <time.h>

static double inside;
static int rank;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + 1e-9 * time.tv_nsec;
}

int MPI_Init(int *argc, char ***argv) {
    inside -= now();
    int result = ((int (*)(int *, char ***))dlsym(RTLD_NEXT, "PMPI_Init"))(argc, argv);
    inside += now();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return result;
}

int MPI_Finalize(void) {
    inside -= now();
    int result = ((int (*)(void))dlsym(RTLD_NEXT, "PMPI_Finalize"))();
    inside += now();
    if (rank == 0) printf("{\"inside\": %f}\n", inside);
    return result;
}
