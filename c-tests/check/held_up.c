/* Ways to hang on many requests, on windows, in making communicators and in collectives that have drifted apart. */
#include "pairs.h"

static void many_requests(void) {
    enum { MANY = 9000 };
    static MPI_Request requests[MANY];
    static int numbers[MANY];
    for (int i = 0; i < MANY; i++) MPI_Irecv(&numbers[i], 1, MPI_INT, 1 - side, 0, pair, &requests[i]);
    be_slow();
    for (int i = 0; i < MANY && !wrong; i++) send_int(0);
    MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE); /* @many_requests */
}

static MPI_Win new_window(void) {
    MPI_Win window;
    int *memory;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, pair, &memory, &window);
    return window;
}

static void lock_across_barrier(void) {
    MPI_Win window = new_window();
    if (side == 0) MPI_Recv(&number, 1, MPI_INT, 1, 0, pair, MPI_STATUS_IGNORE);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
    if (side == 1) send_int(0);
    be_slow();
    if (side == 1 && wrong) MPI_Barrier(pair); /* @lock_across_barrier */
    MPI_Put(&rank, 1, MPI_INT, 1, 0, 1, MPI_INT, window);
    MPI_Win_unlock(1, window);
    MPI_Win_free(&window);
}

static void start_before_post(void) {
    MPI_Win window = new_window();
    MPI_Group both, other;
    MPI_Comm_group(pair, &both);
    MPI_Group_excl(both, 1, &side, &other);
    be_slow();
    if (!wrong) MPI_Win_post(other, 0, window);
    MPI_Win_start(other, 0, window), MPI_Put(&rank, 1, MPI_INT, 1 - side, 0, 1, MPI_INT, window), MPI_Win_complete(window); /* @start_before_post */
    if (wrong) MPI_Win_post(other, 0, window);
    MPI_Win_wait(window);
    MPI_Group_free(&other), MPI_Group_free(&both), MPI_Win_free(&window);
}

static void leaders_tags(void) {
    MPI_Comm joined;
    be_slow();
    MPI_Intercomm_create(MPI_COMM_SELF, 0, pair, 1 - side, wrong ? side : 0, &joined); /* @leaders_tags */
    MPI_Comm_free(&joined);
}

static void members_tags(void) {
    MPI_Comm made;
    MPI_Group both;
    MPI_Comm_group(pair, &both);
    be_slow();
    MPI_Comm_create_group(pair, both, wrong ? side : 0, &made); /* @members_tags */
    MPI_Comm_free(&made), MPI_Group_free(&both);
}

/* One rank leaves out a sum in the third step, and the two get as far as the barrier. */
static void drift(void) {
    be_slow();
    for (int step = 0; step < 10; step++) {
        if (!(wrong && side == 1 && step == 2)) MPI_Allreduce(&rank, &number, 1, MPI_INT, MPI_SUM, pair); /* @drift */
        MPI_Allreduce(&step, &number, 1, MPI_INT, MPI_SUM, pair); /* @in_its_place */
    }
    MPI_Barrier(pair);
}

int main(int argc, char **argv) {
    void (*cases[])(void) = {many_requests, lock_across_barrier, start_before_post, leaders_tags, members_tags, drift};
    keep_windows_apart();
    cases[begin_pairs(argc, argv)]();
    return end_pairs();
}
