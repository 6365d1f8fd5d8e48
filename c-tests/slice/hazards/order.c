/* Collectives with equal arguments, which only their order tells apart. Each has its own operation. */
#include "show.h"

/* A size and then the data, in one loop. */
static void periodic(void) {
    int length = 0, data[8] = {0};
    for (int step = 0; step < 4; step++) {
        length += step;
        MPI_Bcast(&length, 1, MPI_INT, step % size, WORLD);
        for (int i = 0; i < length; i++) data[i] += i; /* gone */
        MPI_Bcast(data, length, MPI_INT, step % size, WORLD);
    }
}

/* A result after a loop of unknown length. */
static void last(void) {
    int more = 2, count = 0, total;
    while (more) {
        more = more > 2 ? 0 : 1 + rank;
        if (size > 1) MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_SUM, WORLD);
    }
    for (int i = 0; i < 100; i++) count += i; /* gone */
    MPI_Allreduce(&count, &total, 1, MPI_INT, MPI_SUM, WORLD);
}

/* Rank 1 skips the second site, so its first meets rank 0's second. */
static void skipping(void) {
    int first = 0, second = 0, sum = 0, ignored;
    second = 20;
    for (int step = 0; step <= (rank != 0); step++) {
        MPI_Scan(&first, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        show(sum);
        if (rank != 0) continue;
        MPI_Scan(&second, &ignored, 1, MPI_INT, MPI_SUM, WORLD);
    }
}

/* Rank 0 finishes early, so its call meets the last one of the others. */
static void finishing(void) {
    int given = 0, nothing = 0, got = 0;
    if (rank == 0) {
        given = 30;
        MPI_Exscan(&given, &got, 1, MPI_INT, MPI_SUM, WORLD);
        MPI_Finalize();
        exit(0);
    }
    MPI_Exscan(&nothing, &got, 1, MPI_INT, MPI_SUM, WORLD);
    show(got);
}

static void hazards(void) {
    periodic();
    last();
    skipping();
    finishing();
}
