/* One-sided mistakes for which an MPI may end the job. The argument names one. With `right` the program does what
 * looks much the same as each, and is legal. Two ranks. */
#include "case.h"

static int wrong, data[8], memory[64];
static MPI_Win win;

static void allocate(void) {
    void *base;
    MPI_Win_allocate(sizeof data, sizeof(int), MPI_INFO_NULL, WORLD, &base, &win);
}

static void no_epoch(void) {
    allocate();
    if (!wrong) MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    if (rank == 0) MPI_Get(data, 1, MPI_INT, next, 0, 1, MPI_INT, win); /* @no_epoch */
    if (!wrong) MPI_Win_unlock(next, win);
}

static void no_fence(void) {
    allocate();
    MPI_Win_fence(0, win);
    MPI_Put(data, 1, MPI_INT, next, 0, 1, MPI_INT, win); /* @no_fence */
    if (!wrong) MPI_Win_fence(0, win);
}

static void no_unlock(void) {
    allocate();
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win); /* @no_unlock */
    if (!wrong) MPI_Win_unlock(next, win);
}

static void no_lock(void) {
    allocate();
    if (!wrong) MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    MPI_Win_unlock(next, win); /* @no_lock */
}

static void far_away(void) {
    allocate();
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(data, 1, MPI_INT, next, wrong ? (MPI_Aint)1 << 50 : 7, 1, MPI_INT, win); /* @far_away */
    MPI_Win_fence(0, win);
}

static void dynamic(void) {
    MPI_Aint address;
    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &win);
    MPI_Win_attach(win, memory, 8 * sizeof(int));
    MPI_Get_address(memory + 4 + wrong, &address);
    MPI_Bcast(&address, 1, MPI_AINT, 1, WORLD);
    MPI_Win_lock_all(0, win);
    if (rank == 0) MPI_Put(data, 4, MPI_INT, 1, address, 4, MPI_INT, win); /* @dynamic */
    MPI_Win_unlock_all(win);
    MPI_Barrier(WORLD);
    MPI_Win_detach(win, memory);
}

#define CASE(name) if (!wrong || !strcmp(argv[argc - 1], #name)) name(), MPI_Win_free(&win)

int main(int argc, char **argv) {
    wrong = strcmp(argv[argc - 1], "right") != 0;
    begin();
    CASE(no_epoch);
    CASE(no_fence);
    CASE(no_unlock);
    CASE(no_lock);
    CASE(far_away);
    CASE(dynamic);
    MPI_Finalize();
}
