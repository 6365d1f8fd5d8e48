/* Rank 1 has too little room for a message, in MPI_Recv and then beside a good receive in MPI_Waitall. */
#include "case.h"

static int class_of(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class;
}

int main(void) {
    int data[2][4] = {{0}};
    MPI_Request requests[2];
    MPI_Status statuses[2];
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    if (rank == 0) {
        for (int tag = 0; tag < 3; tag++) MPI_Send(data[0], 4, MPI_INT, 1, tag, WORLD);
        return MPI_Finalize();
    }
    EXPECT(class_of(MPI_Recv(data[0], 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
    MPI_Probe(0, 2, WORLD, MPI_STATUS_IGNORE);
    MPI_Irecv(data[0], 4, MPI_INT, 0, 1, WORLD, &requests[0]);
    MPI_Irecv(data[1], 1, MPI_INT, 0, 2, WORLD, &requests[1]);
    int code = MPI_Waitall(2, requests, statuses);
    printf("class %d, then %d\n", class_of(code), code ? class_of(statuses[1].MPI_ERROR) : 0);
    return MPI_Finalize();
}
