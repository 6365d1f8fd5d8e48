/* Rank 0 receives from the same few sites again and again, while the messages change in every way:
 * their tags, sizes and senders, how many are awaited at once, whether they fit, and how late they are. */
#include "case.h"

enum { MOST = 18, ROUNDS = 300, ROOM = 32 };

static int out[2 * ROOM], in[MOST][ROOM];

/* Mostly the same rank, so that the tracer comes to expect it. */
static int sender(int round, int nth) { return (round + nth) % 23 == 22 ? MPI_PROC_NULL : (round + nth) % 11 < 8; }

static void send(int round, int nth, int from, int count, MPI_Request *request) {
    *request = MPI_REQUEST_NULL;
    if (from != rank) return;
    if (round == ROUNDS / 2 && nth == 0) usleep(30000);
    MPI_Isend(out, count, MPI_INT, 0, round * MOST + nth, WORLD, request);
}

static int source(int round, int nth) { return sender(round, nth) == MPI_PROC_NULL ? MPI_PROC_NULL : MPI_ANY_SOURCE; }

/* `vast` has 1 GiB, so that some of these receives have room for more than 4 GiB. */
static void one_at_a_time(MPI_Datatype vast) {
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request sent;
        MPI_Status status;
        int too_long = round % 50 == 45 && sender(round, 1) == 1;
        send(round, 1, sender(round, 1), too_long ? ROOM + 1 : round % ROOM, &sent);
        if (rank == 0) {
            int code = MPI_Recv(in, ROOM, MPI_INT, source(round, 1), round * MOST + 1, WORLD, round % 3 ? MPI_STATUS_IGNORE : &status);
            EXPECT((code != MPI_SUCCESS) == too_long);
        }
        MPI_Wait(&sent, MPI_STATUS_IGNORE);
        if (rank == 0) MPI_Send(out, round % 7, MPI_INT, 1, round, WORLD);
        if (rank == 1) MPI_Recv(in, ROOM, MPI_INT, 0, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
        if (rank == 1) MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
        if (rank == 0) MPI_Recv(in, 1 + round % 6, vast, 1, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void together(int count) {
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Request received[MOST], sent[MOST];
        MPI_Status statuses[MOST];
        for (int nth = 0; nth < count; nth++) {
            if (rank == 0) MPI_Irecv(in[nth], ROOM, MPI_INT, source(round / 8, nth), round * MOST + nth, WORLD, &received[nth]);
            send(round, nth, sender(round / 8, nth), round * nth % ROOM, &sent[nth]);
        }
        if (rank == 0) MPI_Waitall(count, received, round % 3 ? MPI_STATUSES_IGNORE : statuses);
        for (int nth = 0; nth < count; nth++) MPI_Wait(&sent[nth], MPI_STATUS_IGNORE);
    }
}

int main(void) {
    MPI_Datatype vast;
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(1 << 28, MPI_INT, &vast);
    MPI_Type_commit(&vast);
    one_at_a_time(vast);
    together(2);
    together(5);
    together(16);
    together(MOST);
    MPI_Type_free(&vast);
    return MPI_Finalize();
}
