/* Open MPI's MPI_Start makes a new request where the last buffered message is still on its way.
 * Rank 0 starts one send of 100,000 bytes 4 times before rank 1 receives any. */
#include "case.h"

enum { BYTES = 100000, STARTS = 4 };

int main(void) {
    static char data[BYTES], pool[STARTS * (BYTES + 1024)];
    MPI_Request request;
    void *detached;
    int length;
    begin();
    MPI_Buffer_attach(pool, sizeof pool);
    if (rank == 0) {
        MPI_Bsend_init(data, BYTES, MPI_CHAR, 1, 0, WORLD, &request);
        for (int i = 0; i < STARTS; i++) {
            if (i % 2) MPI_Start(&request);
            else MPI_Startall(1, &request);
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        MPI_Request_free(&request);
    }
    MPI_Barrier(WORLD);
    for (int i = 0; i < STARTS && rank == 1; i++) MPI_Recv(data, BYTES, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&detached, &length);
    return MPI_Finalize();
}
