/* Puts two elements of many datatypes into the rank's own window, and prints for each the offsets of the bytes that
 * MPI has written. Then it puts to many displacements, in several ways. One rank. */
#include "case.h"

enum { ROOM = 1 << 14, MIDDLE = ROOM / 2 };
static char *memory, ones[ROOM];
static MPI_Win win;

static void show(MPI_Datatype type) {
    int bytes, position = 0;
    MPI_Type_commit(&type);
    MPI_Type_size(type, &bytes);
    MPI_Put(ones, 2, type, 0, MIDDLE, 2, type, win);
    MPI_Win_flush(0, win);
    memset(memory, 0, ROOM);
    MPI_Unpack(ones, 2 * bytes, &position, memory + MIDDLE, 2, type, MPI_COMM_SELF);
    for (int at = 0; at < ROOM; at++)
        if (memory[at]) printf("%d ", at - MIDDLE);
    puts("");
}

#define SHOW(constructor, ...) (constructor(__VA_ARGS__, &type), show(type), MPI_Type_free(&type))

static void constructors(MPI_Datatype old) {
    int lengths[] = {2, 0, 1}, places[] = {7, 1, 3}, sizes[] = {4, 3, 5}, parts[] = {2, 3, 2}, starts[] = {1, 0, 3};
    MPI_Aint offsets[] = {200, 0, 96};
    MPI_Datatype type, members[] = {old, MPI_DOUBLE, MPI_DOUBLE_INT};
    SHOW(MPI_Type_dup, old);
    SHOW(MPI_Type_contiguous, 3, old);
    SHOW(MPI_Type_vector, 3, 2, 4, old);
    SHOW(MPI_Type_create_hvector, 2, 1, 64, old);
    SHOW(MPI_Type_indexed, 3, lengths, places, old);
    SHOW(MPI_Type_create_hindexed, 3, lengths, offsets, old);
    SHOW(MPI_Type_create_indexed_block, 3, 2, places, old);
    SHOW(MPI_Type_create_hindexed_block, 3, 1, offsets, old);
    SHOW(MPI_Type_create_struct, 3, lengths, offsets, members);
    SHOW(MPI_Type_create_resized, old, -8, 40);
    for (int fortran = 0; fortran < 2; fortran++) {
        int order = fortran ? MPI_ORDER_FORTRAN : MPI_ORDER_C, global[] = {7, 5, 2}, grid[] = {2, 3, 1};
        int ways[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_NONE};
        /* Intel MPI misplaces cyclic blocks of several elements, except along the fastest dimension. */
        int blocks[] = {fortran ? 2 : MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG, MPI_DISTRIBUTE_DFLT_DARG};
        SHOW(MPI_Type_create_subarray, 3, sizes, parts, starts, order, old);
        for (int member = 0; member < 6; member++)
            SHOW(MPI_Type_create_darray, 6, member, 3, global, ways, blocks, grid, order, old);
    }
#if MPI_VERSION >= 4
    MPI_Count large_sizes[] = {4, 5}, large_parts[] = {2, 2}, large_starts[] = {1, 3};
    SHOW(MPI_Type_vector_c, 3, 2, 4, old);
    SHOW(MPI_Type_create_subarray_c, 2, large_sizes, large_parts, large_starts, MPI_ORDER_C, old);
#endif
}

int main(void) {
    MPI_Datatype sparse;
    int value = 1, result, expected = 0;
    begin();
    memset(ones, 1, ROOM);
    MPI_Win_allocate(ROOM, 1, MPI_INFO_NULL, WORLD, &memory, &win);
    MPI_Win_lock_all(0, win);
    MPI_Type_vector(2, 1, 3, MPI_SHORT, &sparse);
    constructors(MPI_SHORT);
    constructors(sparse);
    MPI_Type_free(&sparse);
    for (int at = 0; at < 4000; at += 4) {
        MPI_Get(ones, 1 + at % 3, MPI_INT, 0, at, 1 + at % 3, MPI_INT, win);
        MPI_Win_flush(0, win);
        MPI_Fetch_and_op(&value, &result, MPI_INT, 0, at, at % 8 ? MPI_SUM : MPI_NO_OP, win);
        MPI_Win_flush(0, win);
        MPI_Compare_and_swap(&value, &expected, &result, MPI_INT, 0, at, win);
        MPI_Win_flush(0, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Finalize();
}
