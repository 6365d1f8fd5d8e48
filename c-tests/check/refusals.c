/* Failures that are no plain wrong argument, chosen by the first argument. With a second, its right twin. Two ranks. */
#include "case.h"

#define NOWHERE MPI_STATUS_IGNORE

static int is_right, out[4], in[4];

/* The first rounds leave the call in the tracer's cache. */
static void late_tag(void) {
    for (int round = 0; round < 5; round++) {
        int tag = round == 4 && rank == 1 && !is_right ? -4 : round;
        MPI_Sendrecv(out, 1, MPI_INT, next, round, in, 1, MPI_INT, previous, tag, WORLD, NOWHERE); /* @late_tag */
    }
}

static void one_root(void) {
    MPI_Bcast(out, 1, MPI_INT, rank == 1 && !is_right ? size : 0, WORLD); /* @one_root */
}

static void own_block(void) {
    MPI_Gather(out, 1, rank == 0 && !is_right ? MPI_FLOAT : MPI_INT, in, 1, MPI_INT, 0, WORLD); /* @own_block */
}

static void local_call(void) {
    MPI_Comm first;
    MPI_Comm_split(WORLD, rank == 0 ? 0 : MPI_UNDEFINED, 0, &first);
    if (rank == 0 || !is_right) MPI_Comm_rank(first, in); /* @local_call */
    if (rank == 0) MPI_Comm_free(&first);
}

static void waited_twice(void) {
    MPI_Request request, copy;
    MPI_Irecv(in, 1, MPI_INT, previous, 0, WORLD, &request);
    MPI_Send(out, 1, MPI_INT, next, 0, WORLD);
    copy = request;
    MPI_Wait(&request, NOWHERE);
    if (rank == 0) MPI_Wait(is_right ? &request : &copy, NOWHERE); /* @waited_twice */
}

static void started_twice(void) {
    MPI_Request request;
    MPI_Recv_init(in, 1, MPI_INT, 1, 0, WORLD, &request);
    for (int round = 0; round < 5; round++) {
        if (rank == 1) {
            MPI_Send(out, 1, MPI_INT, 0, 0, WORLD);
            continue;
        }
        MPI_Start(&request); /* @started_twice */
        if (round != 3 || is_right) MPI_Wait(&request, NOWHERE);
    }
    MPI_Request_free(&request);
}

static void many_communicators(void) {
    for (int round = 0; round < 70000; round++) {
        MPI_Comm copy;
        MPI_Comm_dup(MPI_COMM_SELF, &copy); /* @many_communicators */
        if (is_right) MPI_Comm_free(&copy);
        if (rank == 1 || (is_right && round == 3000)) break;
    }
}

static void characters(void) {
    MPI_Allreduce(out, in, 1, is_right ? MPI_SIGNED_CHAR : MPI_CHAR, MPI_MAX, WORLD); /* @characters */
}

static void absent_file(void) {
    MPI_File file;
    if (!is_right) MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file); /* @absent_file */
}

int main(int argc, char **argv) {
    int flag;
    EXPECT(argc > 1);
    is_right = argc > 2;
#define IS(name) !strcmp(argv[1], #name)
#define SCENARIO(name) if (IS(name) || IS(all)) name();
    MPI_Initialized(&flag);
    if (IS(before_init) && !is_right) MPI_Comm_rank(WORLD, &rank); /* @before_init */
    begin();
    if (IS(second_init) && !is_right) MPI_Init(NULL, NULL); /* @second_init */
    SCENARIO(late_tag) SCENARIO(one_root) SCENARIO(own_block) SCENARIO(local_call) SCENARIO(waited_twice)
    SCENARIO(started_twice) SCENARIO(many_communicators) SCENARIO(characters) SCENARIO(absent_file)
    /* Open MPI 4's mpirun can hang or crash if one rank fails while another enters MPI_Finalize. */
    MPI_Barrier(WORLD);
    MPI_Finalize();
    MPI_Finalized(&flag);
    if (IS(after_finalize) && !is_right) MPI_Barrier(WORLD); /* @after_finalize */
    return 0;
}
