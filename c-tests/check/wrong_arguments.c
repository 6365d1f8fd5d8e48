/* Calls with one wrong argument each, whose name comes first on the line. Two ranks.
 *
 * Given a line's number, it makes that call with MPI's default error handlers. Without one, it has errors returned
 * and makes every call that is marked as survived. */
#include "case.h"

#include <limits.h>

#pragma GCC diagnostic ignored "-Wnonnull"

static int chosen;
#define SURVIVED(argument, ...) if (!chosen || chosen == __LINE__) { __VA_ARGS__; }
#define FATAL(argument, ...) if (chosen == __LINE__) { __VA_ARGS__; }

#define NOWHERE MPI_STATUS_IGNORE
#define INT MPI_INT
#define NO_INFO MPI_INFO_NULL

static int out[64], in[64], number, ones[2] = {1, 1}, places[2] = {0, 1}, negative[2] = {1, -1};
static double reals[8], sums[8];
static MPI_Datatype uncommitted, pairs, overlapping, type;
static MPI_Request request;
static MPI_Comm comm;
static MPI_Group everyone, group;
static MPI_Op own_op;

static void keep(void *given, void *kept, int *count, MPI_Datatype *datatype) {
    (void)given, (void)kept, (void)count, (void)datatype;
}

static __attribute__((noinline)) void small_buffers(void) {
    int few[4] = {0};
    SURVIVED(count, MPI_Irecv(few, 400, INT, previous, 9, WORLD, &request); MPI_Cancel(&request); MPI_Wait(&request, NOWHERE))
    FATAL(recvcount, MPI_Allgather(out, 40, INT, few, 40, INT, WORLD))
}

static void point_to_point(void) {
    MPI_Datatype freed, stale;
    MPI_Message message = MPI_MESSAGE_NULL;
    SURVIVED(count, MPI_Send(out, -1, INT, next, 0, WORLD))
    SURVIVED(count, MPI_Irecv(in, -3, INT, previous, 0, WORLD, &request))
    SURVIVED(buf, MPI_Send(NULL, 1, INT, next, 0, WORLD))
    SURVIVED(buf, MPI_Recv(NULL, 1, INT, previous, 0, WORLD, NOWHERE))
    SURVIVED(dest, MPI_Ssend(out, 1, INT, size, 0, WORLD))
    SURVIVED(dest, MPI_Isend(out, 1, INT, MPI_ANY_SOURCE, 0, WORLD, &request))
    SURVIVED(source, MPI_Recv(in, 1, INT, -77, 0, WORLD, NOWHERE))
    SURVIVED(source, MPI_Iprobe(size, 0, WORLD, &number, NOWHERE))
    SURVIVED(tag, MPI_Send(out, 1, INT, next, MPI_ANY_TAG, WORLD))
    SURVIVED(tag, MPI_Recv_init(in, 1, INT, previous, -9, WORLD, &request))
    SURVIVED(recvtag, MPI_Sendrecv(out, 1, INT, next, 0, in, 1, INT, previous, -9, WORLD, NOWHERE))
    SURVIVED(sendbuf, MPI_Sendrecv(out, 1, INT, next, 0, out, 1, INT, previous, 0, WORLD, NOWHERE))
    SURVIVED(comm, MPI_Send(out, 1, INT, next, 0, MPI_COMM_NULL))
    SURVIVED(comm, MPI_Recv(in, 1, INT, previous, 0, (MPI_Comm)0, NOWHERE))
    SURVIVED(datatype, MPI_Send(out, 1, MPI_DATATYPE_NULL, next, 0, WORLD))
    SURVIVED(datatype, MPI_Send(out, 1, uncommitted, next, 0, WORLD))
    SURVIVED(recvtype, MPI_Sendrecv(out, 4, INT, next, 0, in, 1, overlapping, previous, 0, WORLD, NOWHERE))
    SURVIVED(request, MPI_Isend(out, 1, INT, next, 0, WORLD, NULL))
    SURVIVED(flag, request = MPI_REQUEST_NULL; MPI_Test(&request, NULL, NOWHERE))
    SURVIVED(count, MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE))
    SURVIVED(request, request = MPI_REQUEST_NULL; MPI_Request_free(&request))
    FATAL(request, request = MPI_REQUEST_NULL; MPI_Start(&request))
    FATAL(request, request = (MPI_Request)0; MPI_Wait(&request, NOWHERE))
    FATAL(message, MPI_Mrecv(in, 1, INT, &message, NOWHERE))
    FATAL(count, MPI_Bcast(out, INT_MAX / 8, INT, 0, WORLD))
    FATAL(datatype, MPI_Type_dup(pairs, &freed); stale = freed; MPI_Type_free(&freed); MPI_Bcast(out, 1, stale, 0, WORLD))
    FATAL(datatype, MPI_Send(out, 1, (MPI_Datatype)0, next, 0, WORLD))
    small_buffers();
}

static void collectives(void) {
    MPI_Datatype types[2] = {INT, MPI_DATATYPE_NULL}, ints[2] = {INT, INT};
    int bytes[2] = {0, sizeof(int)};
    SURVIVED(comm, MPI_Barrier(MPI_COMM_NULL))
    SURVIVED(root, MPI_Bcast(out, 1, INT, size, WORLD))
    SURVIVED(root, MPI_Reduce(out, in, 1, INT, MPI_SUM, -1, WORLD))
    SURVIVED(count, MPI_Ibcast(out, -1, INT, 0, WORLD, &request))
    SURVIVED(sendcount, MPI_Allgather(out, -1, INT, in, 1, INT, WORLD))
    SURVIVED(recvtype, MPI_Alltoall(out, 1, INT, in, 1, uncommitted, WORLD))
    SURVIVED(recvcounts, MPI_Alltoallv(out, ones, places, INT, in, negative, places, INT, WORLD))
    SURVIVED(sendtypes, MPI_Alltoallw(out, ones, bytes, types, in, ones, bytes, ints, WORLD))
    SURVIVED(recvcounts, MPI_Reduce_scatter(out, in, negative, INT, MPI_SUM, WORLD))
    SURVIVED(op, MPI_Allreduce(reals, sums, 1, MPI_DOUBLE, MPI_BAND, WORLD))
    SURVIVED(op, MPI_Allreduce(out, in, 1, INT, MPI_MAXLOC, WORLD))
    SURVIVED(op, MPI_Allreduce(out, in, 1, pairs, MPI_SUM, WORLD))
    SURVIVED(op, MPI_Scan(out, in, 1, INT, MPI_OP_NULL, WORLD))
    SURVIVED(sendbuf, MPI_Allreduce(out, out, 4, INT, MPI_SUM, WORLD))
    SURVIVED(recvbuf, MPI_Allreduce(out, MPI_IN_PLACE, 1, INT, MPI_SUM, WORLD))
    SURVIVED(comm, MPI_Neighbor_allgather(out, 1, INT, in, 1, INT, WORLD))
    FATAL(op, MPI_Reduce(out, in, 1, INT, MPI_REPLACE, 0, WORLD))
    FATAL(op, MPI_Reduce(out, in, 1, INT, (MPI_Op)0, 0, WORLD))
    FATAL(buffer, MPI_Bcast(NULL, 4, INT, 0, WORLD))
    FATAL(sendbuf, MPI_Reduce(NULL, in, 4, INT, MPI_SUM, 0, WORLD))
    FATAL(sendbuf, MPI_Reduce(MPI_IN_PLACE, in, 4, INT, MPI_SUM, 0, WORLD))
    FATAL(recvbuf, MPI_Gather(out, 1, INT, NULL, 1, INT, 0, WORLD))
    FATAL(recvcount, MPI_Gather(out, 1, INT, in, -1, INT, 0, WORLD))
    FATAL(sendbuf, MPI_Scatter(NULL, 1, INT, in, 1, INT, 0, WORLD))
    FATAL(displs, MPI_Gatherv(out, 1, INT, in, ones, NULL, INT, 0, WORLD))
    FATAL(sendcounts, MPI_Scatterv(out, negative, places, INT, in, 1, INT, 0, WORLD))
    FATAL(recvcounts, MPI_Allgatherv(out, 1, INT, in, NULL, places, INT, WORLD))
    FATAL(comm, MPI_Comm stale; MPI_Comm_dup(WORLD, &comm); stale = comm; MPI_Comm_free(&comm); MPI_Barrier(stale))
}

static void datatypes(void) {
    MPI_Aint addresses[2] = {0, 8};
    MPI_Datatype members[2] = {INT, MPI_DATATYPE_NULL};
    int sizes[2] = {4, 4}, too_many[2] = {2, 5};
    SURVIVED(count, MPI_Type_contiguous(-1, INT, &type))
    SURVIVED(oldtype, MPI_Type_contiguous(2, MPI_DATATYPE_NULL, &type))
    SURVIVED(newtype, MPI_Type_contiguous(2, INT, NULL))
    SURVIVED(blocklength, MPI_Type_vector(2, -1, 2, INT, &type))
    SURVIVED(array_of_blocklengths, MPI_Type_indexed(2, negative, places, INT, &type))
    SURVIVED(array_of_types, MPI_Type_create_struct(2, ones, addresses, members, &type))
    SURVIVED(array_of_subsizes, MPI_Type_create_subarray(2, sizes, too_many, places, MPI_ORDER_C, INT, &type))
    SURVIVED(order, MPI_Type_create_subarray(2, sizes, ones, places, 99, INT, &type))
    SURVIVED(datatype, type = MPI_DATATYPE_NULL; MPI_Type_commit(&type))
    SURVIVED(datatype, type = INT; MPI_Type_free(&type))
    SURVIVED(datatype, MPI_Type_size(MPI_DATATYPE_NULL, &number))
    SURVIVED(outsize, number = 0; MPI_Pack(out, 4, INT, in, 8, &number, WORLD))
    FATAL(array_of_displacements, MPI_Type_create_hindexed(2, ones, NULL, INT, &type))
    FATAL(datatype, MPI_Type_commit(NULL))
}

static void communicators(void) {
    int twice[2] = {0, 0}, absent[1] = {5}, wide[2] = {2, 3}, open[2] = {0, 0};
    MPI_Comm line;
    MPI_Cart_create(WORLD, 1, &size, open, 0, &line);
    SURVIVED(comm, MPI_Comm_rank(MPI_COMM_NULL, &number))
    SURVIVED(size, MPI_Comm_size(WORLD, NULL))
    SURVIVED(comm, MPI_Comm_dup(MPI_COMM_NULL, &comm))
    SURVIVED(comm, comm = WORLD; MPI_Comm_free(&comm))
    SURVIVED(group, MPI_Comm_create(WORLD, MPI_GROUP_NULL, &comm))
    SURVIVED(ranks, MPI_Group_incl(everyone, 1, absent, &group))
    SURVIVED(dims, MPI_Cart_create(WORLD, 2, wide, open, 0, &comm))
    SURVIVED(comm, MPI_Cart_shift(WORLD, 0, 1, &number, &number))
    SURVIVED(coords, MPI_Cart_rank(line, absent, &number))
    SURVIVED(nnodes, MPI_Dims_create(7, 2, wide))
    FATAL(ranks, MPI_Group_incl(everyone, 2, twice, &group))
    FATAL(color, MPI_Comm_split(WORLD, -5, 0, &comm))
    FATAL(newcomm, MPI_Comm_dup(WORLD, NULL))
    FATAL(intercomm, MPI_Intercomm_merge(WORLD, 0, &comm))
    FATAL(sources, MPI_Dist_graph_create_adjacent(WORLD, 1, absent, ones, 0, open, ones, NO_INFO, 0, &comm))
    MPI_Comm_free(&line);
}

static void one_sided(void) {
    MPI_Win win, other;
    int *memory;
    MPI_Win_allocate(16 * sizeof(int), sizeof(int), NO_INFO, WORLD, &memory, &win);
    if (!chosen) MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    SURVIVED(size, MPI_Win_create(in, -4, 1, NO_INFO, WORLD, &other))
    SURVIVED(disp_unit, MPI_Win_create(in, 4, 0, NO_INFO, WORLD, &other))
    SURVIVED(lock_type, MPI_Win_lock(99, next, 0, win))
    SURVIVED(rank, MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win))
    SURVIVED(assert, MPI_Win_fence(1 << 20, win))
    FATAL(base, MPI_Win_create(NULL, 64, 1, NO_INFO, WORLD, &other))
    MPI_Win_fence(0, win);
    SURVIVED(win, MPI_Put(out, 1, INT, next, 0, 1, INT, MPI_WIN_NULL))
    SURVIVED(origin_count, MPI_Put(out, -1, INT, next, 0, 1, INT, win))
    SURVIVED(target_count, MPI_Get(in, 1, INT, next, 0, -1, INT, win))
    SURVIVED(target_rank, MPI_Get(in, 1, INT, size, 0, 1, INT, win))
    SURVIVED(target_datatype, MPI_Put(out, 2, INT, next, 0, 1, uncommitted, win))
    SURVIVED(op, MPI_Accumulate(out, 1, INT, next, 4, 1, INT, own_op, win))
    FATAL(op, MPI_Accumulate(reals, 1, MPI_DOUBLE, next, 0, 1, MPI_DOUBLE, MPI_BXOR, win))
    FATAL(origin_addr, MPI_Put(NULL, 4, INT, next, 0, 4, INT, win))
    FATAL(result_addr, MPI_Fetch_and_op(out, NULL, INT, next, 0, MPI_SUM, win))
    FATAL(datatype, MPI_Compare_and_swap(reals, reals + 1, sums, MPI_DOUBLE, next, 0, win))
    MPI_Win_fence(0, win);
    MPI_Win_free(&win);
}

static void files(void) {
    MPI_File file;
    SURVIVED(amode, MPI_File_open(WORLD, "data", MPI_MODE_RDONLY | MPI_MODE_CREATE, NO_INFO, &file))
    SURVIVED(fh, MPI_File_write(MPI_FILE_NULL, out, 1, INT, NOWHERE))
}

int main(int argc, char **argv) {
    chosen = argc > 1 ? atoi(argv[1]) : 0;
    begin();
    if (!chosen) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN), MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Type_contiguous(2, INT, &uncommitted);
    MPI_Type_contiguous(2, INT, &pairs);
    MPI_Type_vector(2, 2, 1, INT, &overlapping);
    MPI_Type_commit(&pairs);
    MPI_Type_commit(&overlapping);
    MPI_Op_create(keep, 1, &own_op);
    MPI_Comm_group(WORLD, &everyone);
    point_to_point();
    collectives();
    datatypes();
    communicators();
    one_sided();
    files();
    return MPI_Finalize();
}
