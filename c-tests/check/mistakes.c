/* Mistakes that a run survives. With the argument `wrong` each case makes its mistake, and with `right`
 * it does what looks much the same and is legal. Each has a communicator of its own. Two ranks. */
#include "case.h"

static int wrong, numbers[64];
static MPI_Comm comm;

static void send_int(int tag) { MPI_Send(numbers, 1, MPI_INT, next, tag, comm); }
static void receive_int(int tag) { MPI_Recv(numbers, 1, MPI_INT, next, tag, comm, MPI_STATUS_IGNORE); }

static void both_send_first(void) {
    if (!wrong && rank == 1) receive_int(0);
    MPI_Send(numbers, 1, MPI_INT, next, 0, comm); /* @head_to_head */
    if (wrong || rank == 0) receive_int(0);
}

static void received_in_another_order(void) {
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(numbers, 1, MPI_INT, 1, 1, comm, &request);
        if (wrong) MPI_Wait(&request, MPI_STATUS_IGNORE); /* @overtaken */
        send_int(2);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        receive_int(2);
        receive_int(1);
    }
}

static void message_across_a_barrier(void) {
    static char room[1024];
    void *address;
    int bytes;
    MPI_Buffer_attach(room, sizeof room);
    if (rank == 0) (wrong ? MPI_Send : MPI_Bsend)(numbers, 1, MPI_INT, 1, 0, comm); /* @before_barrier */
    MPI_Barrier(comm);
    if (rank == 1) receive_int(0);
    MPI_Buffer_detach(&address, &bytes);
}

static void message_across_a_broadcast(void) {
    if (rank == 1 && !wrong) receive_int(0);
    if (rank == 1 && wrong) MPI_Bcast(numbers, 1, MPI_INT, 1, comm); /* @early_broadcast */
    if (rank == 0) send_int(0);
    if (rank == 0 || !wrong) MPI_Bcast(numbers, 1, MPI_INT, 1, comm);
    if (rank == 1 && wrong) receive_int(0);
}

static void roots(void) { MPI_Bcast(numbers, 1, MPI_INT, wrong ? rank : 1, comm); /* @roots */ }

static void operations(void) {
    MPI_Allreduce(MPI_IN_PLACE, numbers, 1, MPI_INT, wrong && rank == 1 ? MPI_MAX : MPI_SUM, comm); /* @operations */
}

static void types_in_a_collective(void) {
    MPI_Datatype type = rank == 0 ? MPI_INT : wrong ? MPI_DOUBLE : MPI_2INT;
    MPI_Bcast(numbers, rank == 0 ? 2 : 1, type, 0, comm); /* @collective_types */
}

static void basic_types(void) {
    if (rank == 0) MPI_Send(numbers, 4, MPI_INT, 1, 0, comm); /* @basic_types */
    else MPI_Recv(numbers, 32, wrong ? MPI_FLOAT : MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
}

/* One side sends two of {int, double}. The other has one structure of four members. */
static void derived_types(void) {
    MPI_Datatype type, members[] = {MPI_INT, MPI_DOUBLE, wrong ? MPI_FLOAT : MPI_INT, MPI_DOUBLE};
    MPI_Type_create_struct(rank == 0 ? 2 : 4, (int[]){1, 1, 1, 1}, (MPI_Aint[]){0, 8, 16, 24}, members, &type);
    MPI_Type_commit(&type);
    if (rank == 0) MPI_Send(numbers, 2, type, 1, 0, comm); /* @derived_types */
    else MPI_Recv(numbers, 1, type, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
}

static void packed(void) {
    if (rank == 0) MPI_Send(numbers, 2, MPI_INT, 1, 0, comm); /* @packed */
    else MPI_Recv(numbers, 8, wrong ? MPI_BYTE : MPI_PACKED, 0, 0, comm, MPI_STATUS_IGNORE);
}

static void truncation(void) {
    if (rank == 0) MPI_Send(numbers, 4, MPI_INT, 1, 0, comm); /* @truncation */
    else MPI_Recv(numbers, wrong ? 3 : 5, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
}

static void no_such_rank(void) { MPI_Send(numbers, 1, MPI_INT, wrong ? size : MPI_PROC_NULL, 0, comm); /* @refused */ }

static void never_received(void) {
    if (rank == 0) MPI_Send(numbers, 1, MPI_INT, wrong ? 1 : MPI_PROC_NULL, 77, comm); /* @never_received */
}

static void never_sent(void) {
    MPI_Request request;
    if (rank == 0) return;
    MPI_Irecv(numbers + 32, 1, MPI_INT, 0, 78, comm, &request); /* @never_sent */
    if (wrong) return;
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Right in any case. Some MPIs cannot cancel a send, and buffer it. */
static void cancelled_send(void) {
    MPI_Request request;
    if (rank == 1) return;
    MPI_Isend(numbers, 1, MPI_INT, 1, 79, comm, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void never_completed(void) {
    MPI_Request request;
    if (rank == 0) {
        MPI_Isend(numbers, 1, MPI_INT, 1, 0, comm, &request); /* @never_completed */
        if (!wrong) MPI_Request_free(&request);
    } else {
        receive_int(0);
    }
}

int main(int argc, char **argv) {
    void (*cases[])(void) = {
        both_send_first, received_in_another_order, message_across_a_barrier, message_across_a_broadcast,
        operations, types_in_a_collective, basic_types, derived_types, packed, truncation, no_such_rank,
        cancelled_send, never_completed, roots, never_received, never_sent,
    };
    enum { CASES = sizeof cases / sizeof *cases };
    MPI_Comm comms[CASES];
    begin();
    wrong = argc > 1 && !strcmp(argv[1], "wrong");
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    for (int i = 0; i < CASES; i++) MPI_Comm_dup(WORLD, &comms[i]);
    for (int i = 0; i < CASES; i++) {
        comm = comms[i];
        cases[i]();
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < CASES; i++) MPI_Comm_free(&comms[i]);
    MPI_Finalize();
    return 0;
}
