/* World rank 0 reaches into world rank 1, which is rank 0 of the window, under each kind of synchronisation. */
#include "case.h"

static long out[16], in[4][16], *memory;

static void with_fences(MPI_Win window) {
    MPI_Win_fence(0, window);
    if (rank == 0) {
        MPI_Put(out, 1, MPI_LONG, 0, 0, 1, MPI_LONG, window);
        MPI_Get(in[0], 2, MPI_LONG, 0, 8, 2, MPI_LONG, window);
        MPI_Put(out, 9, MPI_LONG, MPI_PROC_NULL, 0, 9, MPI_LONG, window);
    }
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
}

static void with_groups(MPI_Win window) {
    MPI_Group everyone, other;
    MPI_Comm_group(WORLD, &everyone);
    MPI_Group_incl(everyone, 1, &next, &other);
    for (int round = 0; round < 2; round++) {
        if (rank == 0) {
            MPI_Win_start(other, 0, window);
            MPI_Accumulate(out, 3, MPI_LONG, 0, 0, 3, MPI_LONG, MPI_SUM, window);
            MPI_Win_complete(window);
        } else {
            MPI_Win_post(other, 0, window);
            if (round == 0) MPI_Win_wait(window);
            for (int done = round == 0; !done;) MPI_Win_test(window, &done);
        }
    }
    MPI_Group_free(&other);
    MPI_Group_free(&everyone);
}

static void with_locks(MPI_Win window) {
    MPI_Request requests[4];
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
    MPI_Get_accumulate(out, 4, MPI_LONG, in[0], 4, MPI_LONG, 0, 0, 4, MPI_LONG, MPI_SUM, window);
    MPI_Win_flush(0, window);
    /* MPI_NO_OP ignores the origin's arguments, and only fetches. */
    MPI_Get_accumulate(NULL, 0, MPI_LONG, in[0], 5, MPI_LONG, 0, 0, 5, MPI_LONG, MPI_NO_OP, window);
    MPI_Win_flush_local(0, window);
    MPI_Fetch_and_op(out, in[1], MPI_LONG, 0, 8, MPI_SUM, window);
    MPI_Fetch_and_op(NULL, in[2], MPI_LONG, 0, 9, MPI_NO_OP, window);
    MPI_Compare_and_swap(out, out + 1, in[3], MPI_LONG, 0, 10, window);
    MPI_Win_unlock(0, window);

    MPI_Win_lock_all(0, window);
    MPI_Rput(out, 6, MPI_LONG, 0, 0, 6, MPI_LONG, window, &requests[0]);
    MPI_Rget(in[0], 7, MPI_LONG, 0, 16, 7, MPI_LONG, window, &requests[1]);
    MPI_Raccumulate(out, 8, MPI_LONG, 0, 32, 8, MPI_LONG, MPI_SUM, window, &requests[2]);
    MPI_Rget_accumulate(out, 9, MPI_LONG, in[1], 9, MPI_LONG, 0, 48, 9, MPI_LONG, MPI_SUM, window, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    MPI_Win_flush_local_all(window);
    MPI_Win_flush_all(window);
    MPI_Win_sync(window);
    MPI_Win_unlock_all(window);
}

int main(void) {
    MPI_Comm reversed;
    MPI_Win window;
    begin();
    MPI_Comm_split(WORLD, 0, -rank, &reversed);
    MPI_Win_allocate(64 * sizeof(long), sizeof(long), MPI_INFO_NULL, reversed, &memory, &window);
    with_fences(window);
    with_groups(window);
    MPI_Barrier(WORLD);
    if (rank == 0) with_locks(window);
    MPI_Barrier(WORLD);
    MPI_Win_free(&window);
    MPI_Comm_free(&reversed);
    return MPI_Finalize();
}
