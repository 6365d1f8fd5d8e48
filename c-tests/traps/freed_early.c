/* World rank 1 sends 60 bytes twice, with a datatype and a communicator that are freed and replaced meanwhile. */
#include "case.h"

int main(void) {
    int data[2][32] = {{0}};
    MPI_Datatype type;
    MPI_Comm comm;
    MPI_Request requests[2];
    begin();
    MPI_Comm_split(WORLD, 0, -rank, &comm);
    MPI_Type_vector(5, 3, 4, MPI_INT, &type);
    MPI_Type_commit(&type);
    if (rank == 1) {
        MPI_Issend(data[0], 1, type, 1, 0, comm, &requests[0]);
        MPI_Send_init(data[1], 1, type, 1, 1, comm, &requests[1]);
    } else {
        MPI_Irecv(data[0], 1, type, MPI_ANY_SOURCE, 0, comm, &requests[0]);
        MPI_Recv_init(data[1], 1, type, MPI_ANY_SOURCE, 1, comm, &requests[1]);
    }
    MPI_Type_free(&type);
    MPI_Type_contiguous(1, MPI_CHAR, &type);
    MPI_Start(&requests[1]);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(WORLD, &comm);

    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[1]);
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
