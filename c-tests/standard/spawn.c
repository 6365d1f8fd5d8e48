/* Two parents swap 4 bytes and spawn one child, to which parent 0 sends 40 bytes. */
#include "case.h"

int main(int argc, char **argv) {
    int data[10] = {0};
    MPI_Comm other;
    (void)argc;
    begin();
    MPI_Comm_get_parent(&other);
    if (other != MPI_COMM_NULL) {
        MPI_Recv(data, 10, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    } else {
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        if (MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &other, MPI_ERRCODES_IGNORE))
            _exit(UNSUPPORTED);
        MPI_Sendrecv_replace(data, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 0) MPI_Send(data, 10, MPI_INT, 0, 0, other);
    }
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
