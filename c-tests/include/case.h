/* What the small test programs share. */
#ifndef CASE_H
#define CASE_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

/* The exit status that tells the harness that this MPI lacks what the program needs. */
#define UNSUPPORTED 77

/* Open MPI 5 has most of MPI 4.0, but not its large counts, and so calls itself 3.1. */
#if MPI_VERSION >= 4 || (defined OMPI_MAJOR_VERSION && OMPI_MAJOR_VERSION >= 5)
#define HAS_MPI_4 1
#else
#define HAS_MPI_4 0
#endif

#define EXPECT(condition)                                                            \
    do {                                                                             \
        if (!(condition)) {                                                          \
            fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition); \
            _exit(3);                                                                \
        }                                                                            \
    } while (0)

static int rank, size, next, previous;

static inline void learn_place(void) {
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    next = (rank + 1) % size;
    previous = (rank + size - 1) % size;
}

/* Starts MPI and sets rank, size, next and previous. */
static inline void begin(void) {
    MPI_Init(NULL, NULL);
    learn_place();
}

/* The same, with MPI_THREAD_MULTIPLE. */
static inline void begin_threaded(void) {
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
    EXPECT(level == MPI_THREAD_MULTIPLE);
    learn_place();
}

/* Comes before MPI starts in a program whose groups of ranks make windows of their own. Open MPI 4 names a window's
 * shared memory after a number that such groups have in common, and aborts if two make one at the same time
 * (open-mpi/ompi#9492). So each process gets a folder for it. */
static inline void keep_windows_apart(void) {
    char folder[4096];
    snprintf(folder, sizeof folder, "%s/windows-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    EXPECT(mkdtemp(folder));
    setenv("OMPI_MCA_osc_rdma_backing_directory", folder, 1);
}

/* Gives a communicator the name by which a test picks out its traffic. */
static inline MPI_Comm named(MPI_Comm comm, const char *name) {
    if (comm != MPI_COMM_NULL) MPI_Comm_set_name(comm, name);
    return comm;
}

static inline MPI_Comm named_copy(MPI_Comm comm, const char *name) {
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    return named(copy, name);
}

/* Prints a word for the test to see, and waits outside MPI until the test makes the file `go`. */
static inline void await_go(const char *word) {
    puts(word);
    fflush(stdout);
    while (access("go", F_OK) != 0) usleep(5000);
}

#endif
