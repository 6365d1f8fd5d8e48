/* Rank 1 connects to a port of rank 0 and sends 24 bytes through it. */
#include "case.h"

int main(void) {
    static char port[MPI_MAX_PORT_NAME];
    int data[6] = {0};
    MPI_Comm link;
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0 && MPI_Open_port(MPI_INFO_NULL, port) != MPI_SUCCESS) port[0] = 0;
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    if (!port[0]) {
        MPI_Finalize();
        return UNSUPPORTED;
    }
    if (rank == 0) {
        EXPECT(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link) == MPI_SUCCESS);
        MPI_Recv(data, 6, MPI_INT, MPI_ANY_SOURCE, 0, link, MPI_STATUS_IGNORE);
        MPI_Close_port(port);
    } else {
        EXPECT(MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &link) == MPI_SUCCESS);
        MPI_Send(data, 6, MPI_INT, 0, 0, link);
    }
    MPI_Comm_disconnect(&link);
    return MPI_Finalize();
}
