/* Ways to hang on messages and collectives. */
#include "pairs.h"

static void both_receive(void) {
    if (side == 1 && !wrong) send_int(0);
    MPI_Recv(&number, 1, MPI_INT, 1 - side, 0, pair, MPI_STATUS_IGNORE); /* @both_receive */
    if (side == 0) send_int(0);
}

static void another_tag(void) {
    if (side == 0) MPI_Recv(&number, 1, MPI_INT, 1, 1, pair, MPI_STATUS_IGNORE); /* @another_tag */
    else send_int(wrong ? 2 : 1);
}

static void another_communicator(void) {
    if (side == 0) MPI_Ssend(&rank, 1, MPI_INT, 1, 0, pair); /* @another_communicator */
    else MPI_Recv(&number, 1, MPI_INT, 0, 0, wrong ? twin : pair, MPI_STATUS_IGNORE);
}

static void large_sends(void) {
    static char sent[1 << 20], received[1 << 20];
    if (side == 1 && !wrong) MPI_Recv(received, sizeof received, MPI_CHAR, 0, 0, pair, MPI_STATUS_IGNORE);
    MPI_Send(sent, sizeof sent, MPI_CHAR, 1 - side, 0, pair); /* @large_sends */
    if (side == 0 || wrong) MPI_Recv(received, sizeof received, MPI_CHAR, 1 - side, 0, pair, MPI_STATUS_IGNORE);
}

static void skipped_barrier(void) {
    if (side == 0 || !wrong) MPI_Barrier(pair); /* @skipped_barrier */
}

static void wildcard(void) {
    if (side == 0) MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, pair, MPI_STATUS_IGNORE); /* @wildcard */
    else if (!wrong) send_int(0);
}

/* Only the rank itself could send the first message, so waiting for both is hopeless and for one is not. */
static void all_or_any(void) {
    MPI_Request requests[2];
    int index, numbers[2];
    if (side == 1) {
        send_int(0);
        return;
    }
    for (int from = 0; from < 2; from++) MPI_Irecv(&numbers[from], 1, MPI_INT, from, 0, pair, &requests[from]);
    if (wrong) MPI_Waitall(2, requests, MPI_STATUSES_IGNORE); /* @all_or_any */
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    MPI_Send(&rank, 1, MPI_INT, 0, 0, pair);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
}

static void polls(void) {
    int found = 0;
    if (side == 1 && !wrong) send_int(0);
    for (; !found; usleep(1000)) MPI_Iprobe(1 - side, 0, pair, &found, MPI_STATUS_IGNORE); /* @polls */
    MPI_Recv(&number, 1, MPI_INT, 1 - side, 0, pair, MPI_STATUS_IGNORE);
    if (side == 0) send_int(0);
}

static void another_collective(void) {
    MPI_Request request;
    if (side == 1 && wrong) {
        MPI_Ibarrier(pair, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    MPI_Barrier(pair); /* @another_collective */
}

int main(int argc, char **argv) {
    void (*cases[])(void) = {
        both_receive, another_tag, another_communicator, large_sends, skipped_barrier, wildcard, all_or_any,
        polls, another_collective,
    };
    int own = begin_pairs(argc, argv);
    be_slow();
    cases[own]();
    return end_pairs();
}
