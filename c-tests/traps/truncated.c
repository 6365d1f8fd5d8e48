/* Rank 1 has too little room for a message of 16 bytes, and prints what each way of receiving it says.
 * It tries the 8 waits and tests with a status and without, each beside a good receive, and then MPI_Recv. */
#include "case.h"

/* Without statuses, Open MPI 5's MPI_Waitall overlooks the error. The tracer's own statuses bring it out. */
#if defined OMPI_MAJOR_VERSION && OMPI_MAJOR_VERSION >= 5
#define WAITALL_NEEDS_STATUSES 1
#else
#define WAITALL_NEEDS_STATUSES 0
#endif

static int class_of(int code) {
    int class;
    MPI_Error_class(code, &class);
    return class;
}

static int complete(int way, MPI_Request requests[2], MPI_Status *one, MPI_Status *many) {
    int done, index, count, indices[2];
    MPI_Request *open = &requests[requests[0] == MPI_REQUEST_NULL];
    switch (way) {
    case 0: return MPI_Wait(open, one);
    case 1: return MPI_Waitall(2, requests, many);
    case 2: return MPI_Waitany(2, requests, &index, one);
    case 3: return MPI_Waitsome(2, requests, &count, indices, many);
    case 4: return MPI_Test(open, &done, one);
    case 5: return MPI_Testall(2, requests, &done, many);
    case 6: return MPI_Testany(2, requests, &index, &done, one);
    default: return MPI_Testsome(2, requests, &count, indices, many);
    }
}

int main(void) {
    int data[2][4] = {{0}};
    begin();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int tag = 0; tag < 33 && rank == 0; tag++) MPI_Send(data[0], 4, MPI_INT, 1, tag, WORLD);
    if (rank == 0) return MPI_Finalize();

    MPI_Probe(0, 32, WORLD, MPI_STATUS_IGNORE); /* Now all have arrived, and nothing depends on timing. */
    for (int round = 0; round < 16; round++) {
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(data[0], 4, MPI_INT, 0, 2 * round, WORLD, &requests[0]);
        MPI_Irecv(data[1], 1, MPI_INT, 0, 2 * round + 1, WORLD, &requests[1]);
        for (int attempt = 0; attempt < 2; attempt++) {
            int asks = round % 2 || (round == 2 && WAITALL_NEEDS_STATUSES);
            int code = asks ? complete(round / 2, requests, statuses, statuses)
                            : complete(round / 2, requests, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE);
            printf("round %d: class %d, ended %d %d\n", round, class_of(code), requests[0] == MPI_REQUEST_NULL,
                   requests[1] == MPI_REQUEST_NULL);
        }
    }
    EXPECT(class_of(MPI_Recv(data[0], 1, MPI_INT, 0, 32, WORLD, MPI_STATUS_IGNORE)) == MPI_ERR_TRUNCATE);
    return MPI_Finalize();
}
