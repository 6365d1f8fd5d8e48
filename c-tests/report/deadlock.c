/* Each rank waits for a message from the other. */
#include "case.h"

int main(void) {
    int value;
    begin();
    MPI_Barrier(WORLD);
    MPI_Recv(&value, 1, MPI_INT, next, 0, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
