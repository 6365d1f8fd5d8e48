/* Prints the error class of calls with a null pointer or handle, which MPI checks for before it looks. */
#include "case.h"

static void show(const char *call, int code) {
    int class;
    MPI_Error_class(code, &class);
    printf("%s: class %d\n", call, class);
    fflush(stdout);
}

#define TRY(call) show(#call, call)

int main(void) {
    int data[4] = {0}, in[4], flag;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype type;
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    TRY(MPI_Send(data, 1, (MPI_Datatype)0, 0, 0, WORLD));
    TRY(MPI_Send(data, 1, MPI_INT, 0, 0, (MPI_Comm)0));
    TRY(MPI_Isend(data, 1, MPI_INT, 0, 0, WORLD, NULL));
    TRY(MPI_Irecv(in, 1, MPI_INT, 0, 0, WORLD, NULL));
    TRY(MPI_Test(&request, NULL, MPI_STATUS_IGNORE));
    TRY(MPI_Type_contiguous(1, (MPI_Datatype)0, &type));
#ifndef MPI_ABI_VERSION /* MPICH's layer for the standard ABI follows these itself. */
    TRY(MPI_Waitany(1, &request, NULL, MPI_STATUS_IGNORE));
    TRY(MPI_Comm_dup(WORLD, NULL));
    TRY(MPI_Wait(NULL, MPI_STATUS_IGNORE));
    TRY(MPI_Testall(2, NULL, &flag, MPI_STATUSES_IGNORE));
    TRY(MPI_Startall(2, NULL));
    TRY(MPI_Cancel(NULL));
#endif
    (void)flag;
    return MPI_Finalize();
}
