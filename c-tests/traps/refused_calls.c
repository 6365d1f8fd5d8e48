/* Prints the error class of calls that MPI refuses, and how often the handler has run. Then sends 4 bytes. */
#include "case.h"

static int handled, refused;

static void count_error(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    handled++;
}

static void show(const char *call, int code) {
    int class;
    MPI_Error_class(code, &class);
    if (rank == 0) printf("%s: class %d, handled %d\n", call, class, handled);
    EXPECT(handled == ++refused); /* The code says less: after a handler, MPICH 5 returns success. */
}

#define REFUSED(call) show(#call, call)

int main(void) {
    int data[4] = {0}, in[4], flag;
    MPI_Errhandler handler;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype uncommitted, type = MPI_INT;
    MPI_Comm comm = MPI_COMM_NULL;
    begin();
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Type_vector(2, 1, 2, MPI_INT, &uncommitted);

    REFUSED(MPI_Send(data, 1, MPI_INT, size, 0, WORLD));
    REFUSED(MPI_Send(data, 1, MPI_INT, -77, 0, WORLD));
    REFUSED(MPI_Send(data, -1, MPI_INT, next, 0, WORLD));
    REFUSED(MPI_Send(data, 1, MPI_INT, next, -5, WORLD));
    REFUSED(MPI_Send(data, 1, MPI_DATATYPE_NULL, next, 0, WORLD));
    REFUSED(MPI_Send(data, 1, uncommitted, next, 0, WORLD));
    REFUSED(MPI_Send(data, 1, MPI_INT, next, 0, MPI_COMM_NULL));
    REFUSED(MPI_Isend(data, 1, MPI_INT, size, 0, WORLD, &request));
    REFUSED(MPI_Irecv(in, 1, MPI_DATATYPE_NULL, previous, 0, WORLD, &request));
    REFUSED(MPI_Recv(in, 1, MPI_INT, size, 0, WORLD, MPI_STATUS_IGNORE));
    REFUSED(MPI_Sendrecv(data, 1, MPI_INT, next, 0, in, 1, MPI_INT, size, 0, WORLD, MPI_STATUS_IGNORE));
    REFUSED(MPI_Iprobe(size, 0, WORLD, &flag, MPI_STATUS_IGNORE));
    REFUSED(MPI_Bcast(data, 1, MPI_INT, size, WORLD));
    REFUSED(MPI_Allreduce(data, in, 1, MPI_INT, MPI_OP_NULL, WORLD));
    REFUSED(MPI_Alltoall(data, 1, MPI_DATATYPE_NULL, in, 1, MPI_INT, WORLD));
    REFUSED(MPI_Alltoallv(data, data, data, MPI_INT, in, data, data, MPI_INT, MPI_COMM_NULL));
    REFUSED(MPI_Barrier(MPI_COMM_NULL));
    REFUSED(MPI_Comm_dup(MPI_COMM_NULL, &comm));
    REFUSED(MPI_Comm_free(&comm));
    REFUSED(MPI_Type_free(&type));
    REFUSED(MPI_Type_contiguous(-1, MPI_INT, &type));
    REFUSED(MPI_Request_free(&request));
    REFUSED(MPI_Waitall(-1, &request, MPI_STATUSES_IGNORE));
    REFUSED(MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_WIN_NULL));

    MPI_Sendrecv(data, 1, MPI_INT, next, 0, in, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&uncommitted);
    MPI_Errhandler_free(&handler);
    return MPI_Finalize();
}
