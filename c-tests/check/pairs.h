/* usage: PROGRAM wrong|right [FIRST]
 * Runs ways to hang, each on a pair of ranks with a communicator of its own: as many as there are pairs, from
 * number FIRST on.
 *
 * With `wrong` no pair can go on. With `right` the first rank of each pair waits just as long, but only because
 * its partner stays outside MPI until the test says go. */
#include "case.h"

static int wrong, side, number;
static MPI_Comm pair, twin;

static inline void send_int(int tag) { MPI_Send(&rank, 1, MPI_INT, 1 - side, tag, pair); }

static inline void be_slow(void) {
    if (side == 1 && !wrong) await_go("away");
}

/* Gives the number of this rank's case. */
static inline int begin_pairs(int argc, char **argv) {
    begin();
    wrong = argc > 1 && !strcmp(argv[1], "wrong");
    side = rank % 2;
    MPI_Comm_split(WORLD, rank / 2, rank, &pair);
    MPI_Comm_dup(pair, &twin);
    return rank / 2 + (argc > 2 ? atoi(argv[2]) : 0);
}

static inline int end_pairs(void) {
    if (!wrong) {
        MPI_Comm_free(&twin);
        MPI_Comm_free(&pair);
    }
    return MPI_Finalize();
}
