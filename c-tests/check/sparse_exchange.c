/* Three rounds of a sparse exchange on two ranks. The argument says how the rounds are kept apart: by two `tags`, by
 * a `barrier`, or by `nothing`. In that case rank 0 is slow to leave the first round, and gets two messages in it. */
#include "case.h"

static int serve(int tag) {
    int is_there, value;
    MPI_Status status;
    MPI_Iprobe(MPI_ANY_SOURCE, tag, WORLD, &is_there, &status); /* @probe */
    if (is_there) MPI_Recv(&value, 1, MPI_INT, status.MPI_SOURCE, tag, WORLD, MPI_STATUS_IGNORE);
    return is_there;
}

int main(int argc, char **argv) {
    const char *way = argv[argc - 1];
    begin();
    for (int round = 0; round < 3; round++) {
        int tag = strcmp(way, "tags") ? 0 : round % 2, received = 0, is_sent = 0, is_over = 0;
        int least = !strcmp(way, "nothing") && rank == 0 && round == 0 ? 2 : 0;
        MPI_Request request;
        MPI_Issend(&round, 1, MPI_INT, next, tag, WORLD, &request);
        while (!is_over) {
            received += serve(tag);
            if (!is_sent) {
                MPI_Test(&request, &is_sent, MPI_STATUS_IGNORE);
                if (is_sent) MPI_Ibarrier(WORLD, &request);
            } else if (received >= least) {
                MPI_Test(&request, &is_over, MPI_STATUS_IGNORE);
            }
        }
        if (!strcmp(way, "barrier")) MPI_Barrier(WORLD);
    }
    MPI_Finalize();
}
