/* Arguments that look wrong and are right. Three ranks. */
#include "case.h"

#include <complex.h>
#include <stdbool.h>
#include <stdint.h>

#define NOWHERE MPI_STATUS_IGNORE
#define INT MPI_INT
#define NO_INFO MPI_INFO_NULL

static int out[64], in[64];

static MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

static void messages(void) {
    int *highest, flag, on_stack[4] = {0}, *on_heap = calloc(1 << 16, sizeof(int));
    MPI_Request requests[4];
    MPI_Message message;
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &highest, &flag);
    MPI_Sendrecv(NULL, 0, INT, next, *highest, NULL, 0, INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, NOWHERE);
    MPI_Sendrecv(out, 1, INT, MPI_PROC_NULL, 0, out, 1, INT, MPI_PROC_NULL, 0, WORLD, NOWHERE);
    MPI_Barrier(WORLD);
    MPI_Sendrecv(on_stack, 2, INT, next, 0, on_stack + 2, 2, INT, previous, 0, WORLD, NOWHERE);
    MPI_Sendrecv_replace(on_heap, 1 << 16, INT, next, 0, previous, 0, WORLD, NOWHERE);
    free(on_heap);

    /* These are complete at once, and may share one handle. */
    for (int round = 0; round < 3; round++) {
        MPI_Isend(out, 1, INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
        MPI_Irecv(in, 1, INT, MPI_PROC_NULL, 0, WORLD, &requests[1]);
        MPI_Mprobe(MPI_PROC_NULL, 0, WORLD, &message, NOWHERE);
        MPI_Imrecv(in + 1, 1, INT, &message, &requests[2]);
        requests[3] = MPI_REQUEST_NULL;
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
        MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Send_init(out, 1, INT, next, 1, WORLD, &requests[0]);
    MPI_Recv_init(in, 1, INT, previous, 1, WORLD, &requests[1]);
    MPI_Wait(&requests[0], NOWHERE);
    for (int round = 0; round < 3; round++) {
        MPI_Startall(2, requests);
        do MPI_Request_get_status(requests[1], &flag, NOWHERE); while (!flag);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
}

static void exchange(void *sent, MPI_Datatype type, int ints) {
    MPI_Sendrecv(sent, 1, type, next, 2, in, ints, INT, previous, 2, WORLD, NOWHERE);
    MPI_Type_free(&type);
}

static void datatypes(void) {
    int ones[2] = {1, 1}, on_stack = 0, integers[4], bytes;
    MPI_Aint addresses[2];
    MPI_Datatype type, part, copy;

    MPI_Get_address(&on_stack, &addresses[0]);
    MPI_Get_address(out, &addresses[1]);
    MPI_Type_create_hindexed(2, ones, addresses, INT, &type);
    exchange(MPI_BOTTOM, committed(type), 2);
    MPI_Type_vector(3, 1, -2, INT, &type);
    exchange(out + 8, committed(type), 3);
    MPI_Type_vector(2, 2, 1, INT, &type); /* Entries may overlap in what is sent. */
    exchange(out, committed(type), 4);
    MPI_Type_indexed(0, NULL, NULL, INT, &type);
    exchange(out, committed(type), 0);

    /* A part need not be committed, and may be freed. A copy is as committed as its original. */
    MPI_Type_contiguous(2, INT, &part);
    MPI_Type_size(part, &bytes);
    MPI_Type_contiguous(2, part, &type);
    MPI_Type_free(&part);
    MPI_Type_commit(&type);
    MPI_Type_dup(type, &copy);
    exchange(out, copy, 4);
    MPI_Type_get_contents(type, 1, 0, 1, integers, addresses, &part);
    exchange(out, committed(part), 2);
    exchange(out, type, 4);
    MPI_Type_create_f90_integer(4, &type);
    MPI_Allreduce(out, in, 1, type, MPI_SUM, WORLD);
}

static void keep(void *given, void *kept, int *count, MPI_Datatype *datatype) {
    int bytes;
    (void)given, (void)kept, (void)count;
    MPI_Type_size(*datatype, &bytes);
}

static void collectives(void) {
    int none[3] = {0, 0, 0}, ones[3] = {1, 1, 1}, backwards[3] = {0, -1, -2}, odd[3] = {1, 3, 5}, even[3] = {0, 2, 4};
    struct { double value; int rank; } best = {1, rank};
    double complex wave = I;
    bool truth = true;
    uint8_t bits = 1;
    MPI_Datatype pair;
    MPI_Op op;
    MPI_Bcast(NULL, 0, INT, size - 1, WORLD);
    MPI_Gatherv(out, 1, INT, in + 2, ones, backwards, INT, 0, WORLD);
    MPI_Alltoallv(NULL, none, none, INT, in, none, none, INT, WORLD);
    MPI_Alltoallv(out, ones, even, INT, out + 8, ones, odd, INT, WORLD);
    MPI_Reduce(rank ? out : MPI_IN_PLACE, rank ? NULL : out, 2, INT, MPI_BXOR, 0, WORLD);
    MPI_Reduce(out, rank ? out : in, 2, INT, MPI_LXOR, 0, WORLD);
    MPI_Exscan(out, in, 1, INT, MPI_SUM, WORLD);
    MPI_Reduce_scatter_block(MPI_IN_PLACE, in, 2, INT, MPI_MIN, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &wave, 1, MPI_C_DOUBLE_COMPLEX, MPI_PROD, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &truth, 1, MPI_C_BOOL, MPI_LAND, WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &bits, 1, MPI_BYTE, MPI_BOR, WORLD);
    MPI_Type_contiguous(2, INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Op_create(keep, 1, &op);
    MPI_Allreduce(out, in, 1, pair, op, WORLD);
    MPI_Gather(out, 2, INT, in, 1, pair, 0, WORLD);
    MPI_Op_free(&op);
    MPI_Type_free(&pair);
}

static void communicators(void) {
    int open = 0, periodic = 1, beyond = 7, other, ranks[2] = {MPI_PROC_NULL, 0}, range[1][3] = {{2, 0, -2}};
    int root = rank == 0 ? MPI_ROOT : rank == 1 ? MPI_PROC_NULL : 0;
    MPI_Comm half, inter, line;
    MPI_Group everyone, again, some;
    MPI_Comm_split(WORLD, MPI_UNDEFINED, -1, &half);
    MPI_Comm_split(WORLD, rank == 2, -1, &half);
    MPI_Intercomm_create(half, 0, rank == 1 ? MPI_COMM_NULL : WORLD, rank == 2 ? 0 : 2, 5, &inter);
    MPI_Bcast(out, 1, INT, root, inter);
    MPI_Gather(rank == 2 ? out : NULL, 1, INT, rank == 0 ? in : NULL, 1, INT, root, inter);
    MPI_Allgather(out, rank == 2 ? 2 : 1, INT, in, rank == 2 ? 1 : 2, INT, inter);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);

    MPI_Comm_group(WORLD, &everyone);
    MPI_Comm_group(WORLD, &again);
    MPI_Group_free(&again);
    MPI_Group_translate_ranks(everyone, 2, ranks, MPI_GROUP_EMPTY, in);
    MPI_Group_incl(everyone, 0, NULL, &some);
    MPI_Comm_create(WORLD, some, &half);
    MPI_Group_range_incl(everyone, 1, range, &some);
    MPI_Group_free(&some);
    MPI_Group_free(&everyone);

    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &line);
    MPI_Cart_rank(line, &beyond, &other);
    MPI_Comm_free(&line);
    MPI_Cart_create(WORLD, 1, &size, &open, 0, &line);
    MPI_Neighbor_alltoall(out, 1, INT, in, 1, INT, line);
    MPI_Comm_free(&line);
}

static void windows(void) {
    MPI_Win win;
    MPI_Datatype pair;
    int *memory;
    MPI_Type_contiguous(2, INT, &pair);
    MPI_Type_commit(&pair);
    MPI_Win_create(rank ? NULL : in, rank ? 0 : sizeof in, 1, NO_INFO, WORLD, &win);
    MPI_Win_free(&win);
    MPI_Win_allocate(64, sizeof(int), NO_INFO, WORLD, &memory, &win);
    MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOSTORE, win);
    MPI_Put(out, 1, INT, MPI_PROC_NULL, 0, 1, INT, win);
    MPI_Put(NULL, 0, INT, next, 0, 0, INT, win);
    MPI_Put(out, 2, INT, next, 0, 1, pair, win);
    MPI_Accumulate(out, 1, pair, next, 2, 2, INT, MPI_SUM, win);
    MPI_Accumulate(out, 1, INT, next, 4, 1, INT, MPI_REPLACE, win);
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, in, 1, INT, next, 5, 1, INT, MPI_NO_OP, win);
    MPI_Fetch_and_op(NULL, in + 1, INT, next, 6, MPI_NO_OP, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Win_free(&win);
    MPI_Type_free(&pair);
}

int main(void) {
    begin();
    EXPECT(size == 3);
    messages();
    datatypes();
    collectives();
    communicators();
    windows();
    return MPI_Finalize();
}
