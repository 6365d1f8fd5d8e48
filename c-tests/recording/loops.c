/* Makes 500 rounds of each common kind of call, with changing tags and sizes, through two paths. */
#include "case.h"

static int out[8], in[8];
static MPI_Request persistent[2];
static MPI_Win window;

__attribute__((noinline)) static void round_of_calls(int round) {
    int count = 1 + round % 8, tag = round % 100, counts[] = {2}, places[] = {0}, which;
    MPI_Request pair[2];
    MPI_Irecv(in, 8, MPI_INT, 0, tag, MPI_COMM_SELF, &pair[0]);
    MPI_Isend(out, count, MPI_INT, 0, tag, MPI_COMM_SELF, &pair[1]);
    MPI_Waitany(2, pair, &which, MPI_STATUS_IGNORE);
    MPI_Waitall(2, pair, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(out, count, MPI_INT, 0, tag, in, 8, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Startall(2, persistent);
    MPI_Waitall(2, persistent, MPI_STATUSES_IGNORE);
    MPI_Allreduce(out, in, count, MPI_INT, MPI_SUM, MPI_COMM_SELF);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, counts, places, MPI_INT, MPI_COMM_SELF);
    MPI_Put(out, count, MPI_INT, 0, 0, count, MPI_INT, window);
    MPI_Win_fence(0, window);
}

int main(void) {
    void *memory;
    begin_threaded();
    MPI_Recv_init(in, 8, MPI_INT, 0, 0, MPI_COMM_SELF, &persistent[0]);
    MPI_Send_init(out, 1, MPI_INT, 0, 0, MPI_COMM_SELF, &persistent[1]);
    MPI_Win_allocate(sizeof in, sizeof *in, MPI_INFO_NULL, WORLD, &memory, &window);
    MPI_Win_fence(0, window);
    for (int round = 0; round < 400; round++) {
        round_of_calls(round);
        if (round % 4 == 0) round_of_calls(0);
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
