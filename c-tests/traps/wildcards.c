/* Rank 0 ends wildcard receives with each wait and test, and never asks for a status.
 * In each of the 8 rounds, rank r sends it 4 r bytes. */
#include "case.h"

static void complete(int way, MPI_Request requests[3]) {
    int done, index, count, indices[3];
    /* The middle one is null, so a status's place differs from its request's. */
    while (requests[0] != MPI_REQUEST_NULL || requests[2] != MPI_REQUEST_NULL) {
        MPI_Request *open = &requests[requests[2] != MPI_REQUEST_NULL ? 2 : 0];
        switch (way) {
        case 0: MPI_Wait(open, MPI_STATUS_IGNORE); break;
        case 1: MPI_Waitall(3, requests, MPI_STATUSES_IGNORE); break;
        case 2: MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE); break;
        case 3: MPI_Waitsome(3, requests, &count, indices, MPI_STATUSES_IGNORE); break;
        case 4: MPI_Test(open, &done, MPI_STATUS_IGNORE); break;
        case 5: MPI_Testall(3, requests, &done, MPI_STATUSES_IGNORE); break;
        case 6: MPI_Testany(3, requests, &index, &done, MPI_STATUS_IGNORE); break;
        case 7: MPI_Testsome(3, requests, &count, indices, MPI_STATUSES_IGNORE); break;
        }
    }
    /* With nothing active, these give MPI_UNDEFINED, which is no index. */
    MPI_Waitany(3, requests, &index, MPI_STATUS_IGNORE);
    MPI_Testsome(3, requests, &count, indices, MPI_STATUSES_IGNORE);
    EXPECT(index == MPI_UNDEFINED && count == MPI_UNDEFINED);
}

int main(void) {
    int data[2][8] = {{0}};
    begin();
    for (int way = 0; way < 8; way++) {
        MPI_Request requests[3] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        if (rank > 0) {
            MPI_Send(data[0], rank, MPI_INT, 0, way, WORLD);
            continue;
        }
        MPI_Irecv(data[0], 8, MPI_INT, MPI_ANY_SOURCE, way, WORLD, &requests[0]);
        MPI_Irecv(data[1], 8, MPI_INT, MPI_ANY_SOURCE, way, WORLD, &requests[2]);
        complete(way, requests);
    }
    return MPI_Finalize();
}
