/* Buffers that are used twice at once, or changed too early. With the argument `wrong` each case makes its mistake,
 * and with `right` it does what looks much the same and is legal. Two ranks. */
#include "case.h"
#include <sys/mman.h>

static int wrong, out[64], in[64];
static MPI_Request requests[4];

static void wait_for(int count) {
    for (int i = 0; i < count; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
}

static MPI_Datatype every_other(void) {
    MPI_Datatype type;
    MPI_Type_vector(4, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Two sends may share a buffer. */
static void columns(void) {
    MPI_Datatype column = every_other();
    for (int i = 0; i < 2; i++) {
        MPI_Irecv(in + i * (1 + wrong), 1, column, previous, i, WORLD, &requests[i]); /* @columns */
        MPI_Isend(out, 4, MPI_INT, next, i, WORLD, &requests[2 + i]);
    }
    MPI_Type_free(&column);
    wait_for(4);
}

static void changed_in_a_hole(void) {
    MPI_Datatype column = every_other();
    MPI_Isend(out, 1, column, next, 0, WORLD, requests); /* @changed */
    MPI_Type_free(&column);
    MPI_Recv(in, 4, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    out[wrong ? 6 : 5]++;
    wait_for(1);
}

static void persistent(void) {
    MPI_Recv_init(in, 4, MPI_INT, previous, 0, WORLD, &requests[0]);
    MPI_Send_init(out, 4, MPI_INT, next, 0, WORLD, &requests[1]);
    for (int round = 0; round < 3; round++) {
        out[0]++;
        MPI_Startall(2, requests); /* @persistent */
        out[wrong ? 3 : 4]++;
        wait_for(2);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void matched_receive(void) {
    MPI_Message message;
    MPI_Isend(out, 2, MPI_INT, next, 0, WORLD, &requests[0]);
    MPI_Mprobe(previous, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Imrecv(in, 2, MPI_INT, &message, &requests[1]); /* @matched */
    MPI_Allreduce(MPI_IN_PLACE, in + 2 - wrong, 1, MPI_INT, MPI_SUM, WORLD);
    wait_for(2);
}

/* Both send from the buffer that awaits the other's message. In the second round, rank 1 only answers. */
static void answers(void) {
    MPI_Irecv(in, 1, MPI_INT, previous, 0, WORLD, requests); /* @exchange */
    MPI_Send(in + !wrong, 1, MPI_INT, next, 0, WORLD);
    wait_for(1);
    if (rank == 0) MPI_Irecv(in, 1, MPI_INT, 1, 1, WORLD, requests); /* @answer */
    else MPI_Recv(in, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Send(in + !wrong, 1, MPI_INT, next, 1, WORLD);
    wait_for(1);
}

static void collectives(void) {
    int counts[] = {2, 2}, places[] = {8, 0};
    MPI_Iallgatherv(out, 2, MPI_INT, in, counts, places, MPI_INT, WORLD, &requests[0]); /* @blocks */
    MPI_Ibcast(in + (wrong ? 9 : 2), 6, MPI_INT, 0, WORLD, &requests[1]);
    MPI_Iallreduce(out + 8, in + 32, 4, MPI_INT, MPI_SUM, WORLD, &requests[2]); /* @reduction */
    out[wrong ? 11 : 12]++;
    wait_for(3);
    /* Away from the root the receive buffer means nothing. */
    MPI_Gather(out, 1, MPI_INT, rank ? out : in, 1, MPI_INT, 0, WORLD);
    MPI_Sendrecv_replace(in, 4, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
}

static void origins(void) {
    MPI_Win win;
    void *memory;
    MPI_Win_allocate(sizeof in, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    MPI_Win_lock_all(0, win);
    MPI_Put(out, 2, MPI_INT, next, 0, 2, MPI_INT, win); /* @put */
    if (!wrong) MPI_Win_flush_local(next, win);
    out[1]++;
    MPI_Get(in, 2, MPI_INT, next, 8, 2, MPI_INT, win);
    if (!wrong) MPI_Win_flush(next, win);
    MPI_Get(in + 1, 2, MPI_INT, next, 8, 2, MPI_INT, win); /* @gets */
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
}

/* The memory faults by the time of the wait, as a device's always does. */
static void unreadable(void) {
    int *page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Isend(page, 4, MPI_INT, next, 0, WORLD, requests);
    MPI_Recv(in, 4, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Barrier(WORLD);
    mprotect(page, 4096, PROT_NONE);
    wait_for(1);
}

int main(int argc, char **argv) {
    wrong = argc > 1 && !strcmp(argv[1], "wrong");
    begin();
    columns();
    changed_in_a_hole();
    persistent();
    matched_receive();
    answers();
    collectives();
    origins();
    unreadable();
    MPI_Finalize();
}
