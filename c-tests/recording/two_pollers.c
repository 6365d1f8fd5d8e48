/* Makes 2,000 rounds of 40 failed probes from one line, a barrier, and one from another line. */
#include "case.h"

int main(void) {
    int found;
    begin();
    for (int round = 0; round < 2000; round++) {
        for (int poll = 0; poll < 40; poll++) MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
        MPI_Barrier(WORLD);
        MPI_Iprobe(0, 2, WORLD, &found, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
