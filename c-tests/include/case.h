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

#endif
