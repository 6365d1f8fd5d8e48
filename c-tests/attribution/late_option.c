/* 20 messages to itself. A pause or a region begins while the requests of the sixth are open,
 * and ends while those of the fourteenth are. */
#include <mpitrace.h>

#include "case.h"

int main(int count, char **words) {
    int pauses = count > 1 && !strcmp(words[1], "pause"), sent = 1, got, found;
    MPI_Request requests[2];
    MPI_Status statuses[2];
    begin();
    for (int step = 0; step < 20; step++) {
        MPI_Irecv(&got, 1, MPI_INT, 0, 0, WORLD, &requests[0]);
        MPI_Isend(&sent, 1, MPI_INT, 0, 0, WORLD, &requests[1]);
        MPI_Iprobe(0, 1, WORLD, &found, MPI_STATUS_IGNORE);
        if (step == 5 && pauses) MPI_Pcontrol(0);
        if (step == 5 && !pauses) mpitrace_begin("late");
        if (step == 13 && pauses) MPI_Pcontrol(1);
        if (step == 13 && !pauses) mpitrace_end("late");
        MPI_Waitall(2, requests, statuses);
    }
    return MPI_Finalize();
}
