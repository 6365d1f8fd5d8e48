/* One-sided code that looks wrong and is not. Only the cases that order their accesses through memory may get a note.
 * Two or three ranks. */
#include "case.h"

static long *memory, one = 1, zero = 0, got[8];
static MPI_Win win;

static void in_window(void (*scenario)(void)) {
    MPI_Win_allocate(8 * sizeof(long), sizeof(long), MPI_INFO_NULL, WORLD, &memory, &win);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    memset(memory, 0, 8 * sizeof(long));
    MPI_Win_unlock(rank, win);
    MPI_Barrier(WORLD);
    scenario();
    MPI_Win_free(&win);
}

static void put(int target, int at) { MPI_Put(&one, 1, MPI_LONG, target, at, 1, MPI_LONG, win); }
static void get(int target, int at) { MPI_Get(got + at, 1, MPI_LONG, target, at, 1, MPI_LONG, win); }

/* A fence that no access follows opens no epoch. */
static void one_mode_after_another(void) {
    MPI_Group all;
    MPI_Comm_group(WORLD, &all);
    MPI_Win_fence(0, win);
    put(next, 0);
    MPI_Win_fence(0, win);
    MPI_Win_lock(MPI_LOCK_SHARED, previous, 0, win);
    get(previous, 0);
    MPI_Win_unlock(previous, win);
    MPI_Barrier(WORLD);
    MPI_Win_post(all, 0, win);
    MPI_Win_start(all, 0, win);
    put(previous, 0);
    MPI_Win_complete(win);
    for (int done = 0; !done;) MPI_Win_test(win, &done);
    MPI_Win_fence(MPI_MODE_NOPRECEDE | MPI_MODE_NOPUT, win);
    get(0, 0);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Group_free(&all);
}

static void nobody_and_nothing(void) {
    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_complete(win);
    MPI_Win_wait(win);
    MPI_Win_fence(0, win);
    put(MPI_PROC_NULL, 1000);
    MPI_Put(&one, 0, MPI_LONG, 0, 8, 0, MPI_LONG, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
}

static void several_locks(void) {
    for (int target = 0; target < size; target++) MPI_Win_lock(MPI_LOCK_SHARED, target, 0, win);
    for (int target = 0; target < size; target++) put(target, rank);
    MPI_Win_flush_all(win);
    for (int target = 0; target < size; target++) MPI_Win_unlock(target, win);
}

/* A get is over once its request is, and a request may be completed after its epoch. */
static void requests(void) {
    MPI_Request request;
    MPI_Win_lock_all(0, win);
    MPI_Rget(got, 1, MPI_LONG, next, 0, 1, MPI_LONG, win, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Rput(got, 1, MPI_LONG, next, 0, 1, MPI_LONG, win, &request);
    MPI_Win_unlock_all(win);
    got[0]++;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* One origin's accumulates are ordered, whatever their operations. */
static void atomics(void) {
    MPI_Win_lock_all(0, win);
    MPI_Accumulate(&one, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Fetch_and_op(NULL, got, MPI_LONG, 0, 0, MPI_NO_OP, win);
    MPI_Get_accumulate(&one, 1, MPI_LONG, got + 1, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_SUM, win);
    MPI_Accumulate(&one, 1, MPI_LONG, next, 1, 1, MPI_LONG, MPI_REPLACE, win);
    MPI_Accumulate(&one, 1, MPI_LONG, next, 1, 1, MPI_LONG, MPI_MAX, win);
    MPI_Win_unlock_all(win);
}

/* The ranks take turns: by a token, by a broadcast, and by the receipt of a synchronous send. */
static void turns(void) {
    MPI_Win_lock_all(0, win);
    if (rank > 0) MPI_Recv(NULL, 0, MPI_INT, rank - 1, 0, WORLD, MPI_STATUS_IGNORE);
    put(0, 0);
    MPI_Win_flush(0, win);
    if (rank < size - 1) MPI_Send(NULL, 0, MPI_INT, rank + 1, 0, WORLD);
    MPI_Bcast(got + 7, 1, MPI_LONG, size - 1, WORLD);
    if (rank == 1) MPI_Ssend(NULL, 0, MPI_INT, 0, 1, WORLD);
    if (rank < 2) put(0, 0);
    MPI_Win_flush(0, win);
    if (rank == 0) MPI_Recv(NULL, 0, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
    MPI_Win_unlock_all(win);
}

static void spin_lock(void) {
    MPI_Win_lock_all(0, win);
    do {
        MPI_Compare_and_swap(&one, &zero, got, MPI_LONG, 0, 0, win);
        MPI_Win_flush(0, win);
    } while (got[0]);
    MPI_Put(&one, 1, MPI_LONG, 0, 1, 1, MPI_LONG, win); /* @spin_lock */
    MPI_Win_flush(0, win);
    MPI_Accumulate(&zero, 1, MPI_LONG, 0, 0, 1, MPI_LONG, MPI_REPLACE, win);
    MPI_Win_unlock_all(win);
}

/* Rank 1 polls its own memory with loads, and makes no call that says so. */
static void polled_flag(void) {
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        put(0, 1);
        MPI_Win_flush(0, win);
        put(1, 0);
    } else if (rank == 1) {
        for (int flag; !*(volatile long *)memory;) MPI_Iprobe(0, 9, WORLD, &flag, MPI_STATUS_IGNORE);
        MPI_Get(got, 1, MPI_LONG, 0, 1, 1, MPI_LONG, win); /* @polled_flag */
    }
    MPI_Win_unlock_all(win);
}

int main(void) {
    begin();
    in_window(one_mode_after_another);
    in_window(nobody_and_nothing);
    in_window(several_locks);
    in_window(requests);
    in_window(atomics);
    in_window(turns);
    in_window(spin_lock);
    in_window(polled_flag);
    MPI_Finalize();
}
