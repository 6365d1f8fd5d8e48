/* Only rank 0 closes the store, and the other waits for a message. */
#include "case.h"

void store_close(void);

int main(void) {
    begin();
    if (rank == 0) store_close(); /* @close */
    else MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
