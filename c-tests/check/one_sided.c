/* One-sided mistakes that a run survives. With the argument `wrong` each case makes its mistake, and with `right`
 * it does what looks much the same and is legal. Each has a window of its own. Two ranks. */
#include "case.h"

enum { LENGTH = 16 };
static int wrong, data[4 * LENGTH], fetched[LENGTH];
static MPI_Win win;

/* The memory is longer than the window, so that an access past its end harms nothing. */
static void in_window(void (*scenario)(void)) {
    static int memory[4 * LENGTH];
    MPI_Win_create(memory, LENGTH * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &win);
    MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
    scenario();
    MPI_Win_free(&win);
}

static MPI_Datatype every_other(int count) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Group only(int member) {
    MPI_Group all, one;
    MPI_Comm_group(WORLD, &all);
    MPI_Group_incl(all, 1, &member, &one);
    MPI_Group_free(&all);
    return one;
}

static void interleaved_puts(void) {
    MPI_Datatype column = every_other(4);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(data, 4, MPI_INT, 0, rank * (wrong ? 2 : 1), 1, column, win); /* @columns */
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    MPI_Type_free(&column);
}

/* A barrier completes no access. */
static void get_after_barrier(void) {
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 3, 1, MPI_INT, win);
    if (wrong) MPI_Barrier(WORLD);
    else MPI_Win_fence(0, win);
    if (rank == 1) MPI_Get(fetched, 4, MPI_INT, 1, 0, 4, MPI_INT, win); /* @barrier */
    MPI_Win_fence(0, win);
}

static void locked_puts(void) {
    MPI_Win_lock(wrong || rank == 0 ? MPI_LOCK_SHARED : MPI_LOCK_EXCLUSIVE, 1, 0, win);
    MPI_Put(data, 2, MPI_INT, 1, 0, 2, MPI_INT, win); /* @shared_lock */
    MPI_Win_unlock(1, win);
}

static void read_back(void) {
    MPI_Win_lock_all(0, win);
    MPI_Put(data, 1, MPI_INT, next, 0, 1, MPI_INT, win);
    (wrong ? MPI_Win_flush_local : MPI_Win_flush)(next, win);
    MPI_Get(fetched, 1, MPI_INT, next, 0, 1, MPI_INT, win); /* @local_flush */
    MPI_Win_unlock_all(win);
}

static void message_after_put(void) {
    MPI_Win_lock_all(0, win);
    if (rank == 0) {
        MPI_Put(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
        if (!wrong) MPI_Win_flush(0, win);
        MPI_Send(data, 0, MPI_INT, 1, 0, WORLD);
        MPI_Recv(data, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(data, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Get(fetched, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* @unflushed */
        MPI_Send(data, 0, MPI_INT, 0, 0, WORLD);
    }
    MPI_Win_unlock_all(win);
}

static void accumulates(void) {
    static union { int whole[2]; float real[2]; } either;
    MPI_Datatype type = wrong && rank ? MPI_FLOAT : MPI_INT;
    MPI_Win_fence(0, win);
    MPI_Accumulate(data, 2, MPI_INT, 0, 0, 2, MPI_INT, wrong && rank ? MPI_PROD : MPI_SUM, win); /* @operations */
    MPI_Accumulate(&either, 2, type, 0, 4, 2, type, MPI_SUM, win); /* @elements */
    MPI_Win_fence(0, win);
}

/* Both ranks put to the same place of rank 0, in one exposure epoch or in two. */
static void exposures(void) {
    MPI_Group target = only(0), origins;
    if (wrong) MPI_Comm_group(WORLD, &origins);
    else origins = only(0);
    if (rank == 0) MPI_Win_post(origins, 0, win);
    MPI_Win_start(target, 0, win);
    MPI_Put(data, 1, MPI_INT, 0, 5, 1, MPI_INT, win); /* @exposure */
    MPI_Win_complete(win);
    MPI_Group_free(&origins);
    if (rank == 0) MPI_Win_wait(win);
    if (rank == 0 && !wrong) {
        origins = only(1);
        MPI_Win_post(origins, 0, win);
        MPI_Win_wait(win);
        MPI_Group_free(&origins);
    }
    MPI_Group_free(&target);
}

static void false_promise(void) {
    MPI_Win_fence(rank == wrong ? MPI_MODE_NOPUT : 0, win);
    if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, win); /* @promise */
    MPI_Win_fence(0, win);
}

static void other_types(void) {
    MPI_Datatype column = every_other(2);
    MPI_Win_fence(0, win);
    MPI_Put(data, 2, wrong ? MPI_FLOAT : MPI_INT, next, 0, 1, column, win); /* @types */
    MPI_Win_fence(0, win);
    MPI_Type_free(&column);
}

/* The hole after the last element of a type may lie outside the window. */
static void last_element(void) {
    MPI_Datatype padded;
    MPI_Type_create_resized(MPI_INT, 0, 4 * sizeof(int), &padded);
    MPI_Type_commit(&padded);
    MPI_Win_fence(0, win);
    if (rank == 0) MPI_Put(data, 4, MPI_INT, 1, 3 + wrong, 4, padded, win); /* @past_the_end */
    MPI_Win_fence(0, win);
    MPI_Type_free(&padded);
}

int main(int argc, char **argv) {
    wrong = argc > 1 && !strcmp(argv[1], "wrong");
    begin();
    in_window(interleaved_puts);
    in_window(get_after_barrier);
    in_window(locked_puts);
    in_window(read_back);
    in_window(message_after_put);
    in_window(accumulates);
    in_window(exposures);
    in_window(false_promise);
    in_window(other_types);
    in_window(last_element);
    MPI_Finalize();
}
