/* Buffers that do not fit the memory which the program has for them. With the argument `wrong` each marked call has
 * that fault, and with `right` it has none. A broadcast among one rank touches no byte, so the run survives. Two ranks. */
#include "case.h"

#include <alloca.h>
#include <complex.h>
#include <malloc.h>
#include <stddef.h>

#define CASE __attribute__((noinline)) static void
#define USE(buffer, count, type) EXPECT(MPI_Bcast(buffer, count, type, 0, MPI_COMM_SELF) == MPI_SUCCESS)

static int wrong, table[6], spare[64];

/* A free chunk that is too small to be split is given out whole, so a block may have more room than was asked for. */
static void *exactly(size_t bytes) {
    void *block;
    do block = calloc(bytes, 1);
    while (malloc_usable_size(block) != bytes);
    return block;
}

CASE counts(void) {
    int row[100] = {0};
    int *small = exactly(10 * sizeof(int)), *large = calloc(1 << 24, sizeof(int));
    USE(row + 98, 2 + wrong, MPI_INT); /* @on_stack */
    USE(table, 6 + wrong, MPI_INT); /* @in_static */
    USE(small, 10 + wrong, MPI_INT); /* @on_heap */
    USE(large, (1 << 24) + 1022 * wrong, MPI_INT); /* @in_mapping */
    free(small);
    free(large);
}

CASE types(void) {
    double reals[4] = {0};
    struct { char letter; float weight; } entry = {0};
    unsigned flags = 0;
    USE(reals, 4, wrong ? MPI_INT : MPI_DOUBLE); /* @other_type */
    USE(&entry.weight, 1, wrong ? MPI_INT : MPI_FLOAT); /* @member */
    USE(&flags, 1, wrong ? MPI_INT : MPI_UNSIGNED); /* @other_sign */
}

CASE derived_types(void) {
    static int grid[3][4];
    static struct particle { int kind; double mass; } particles[2];
    MPI_Aint offsets[] = {offsetof(struct particle, kind), offsetof(struct particle, mass)};
    MPI_Datatype column, particle;
    MPI_Type_vector(3, 1, 4, MPI_INT, &column);
    MPI_Type_create_struct(2, (int[]){1, 1}, offsets, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &particle);
    MPI_Type_commit(&column);
    MPI_Type_commit(&particle);
    USE(&grid[wrong][3], 1, column); /* @column */
    USE(particles, 2 + wrong, particle); /* @structures */
    MPI_Type_free(&column);
    MPI_Type_free(&particle);
}

CASE blocks(void) {
    int twos[2] = {2, 2}, places[2] = {2 - wrong, 0};
    MPI_Allgatherv(table, 2, MPI_INT, spare, twos, places, MPI_INT, WORLD); /* @blocks */
}

CASE buffered(void) {
    static char room[MPI_BSEND_OVERHEAD + 1000];
    static int data[1000];
    void *address;
    int bytes;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Buffer_attach(room, sizeof room);
    int status = MPI_Bsend(data, wrong ? 1000 : 250, MPI_INT, 0, 0, MPI_COMM_SELF); /* @buffered */
    if (status == MPI_SUCCESS) MPI_Recv(data, 1000, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
    MPI_Buffer_detach(&address, &bytes);
}

CASE open_window(MPI_Win *win) {
    int memory[64] = {0};
    MPI_Win_create(wrong ? memory : spare, sizeof memory, 1, MPI_INFO_NULL, WORLD, win);
    EXPECT(MPI_Win_fence(0, *win) == MPI_SUCCESS);
}

CASE windows(void) {
    MPI_Win win;
    MPI_Win_create(table, sizeof table + wrong, 1, MPI_INFO_NULL, WORLD, &win); /* @window */
    MPI_Win_free(&win);
    open_window(&win);
    MPI_Win_fence(0, win); /* @frame_gone */
    MPI_Win_free(&win);
}

/* All of this is right. */
CASE look_alikes(void) {
    struct { int x, y, z; } point = {0};
    union { int whole[4]; double real[2]; } either = {{0}};
    double complex wave = 0;
    char raw[16] = {0};
    int first = 0, second = 0, varying[size * 20];
    long *like_headers = malloc(100 * sizeof(long));
    MPI_Datatype both;
    USE(&point.x, 3, MPI_INT);
    USE(&either, 2, MPI_DOUBLE);
    USE(&wave, 2, MPI_DOUBLE);
    USE(&wave, sizeof wave, MPI_BYTE);
    USE(raw, 4, MPI_INT);
    USE(varying, size * 20, MPI_INT);
    USE(alloca(400), 50, MPI_DOUBLE);
    { short few[2] = {0}; USE(few, 2, MPI_SHORT); }
    { double many[40] = {0}; USE(many, 40, MPI_DOUBLE); }
    for (int i = 0; i < 100; i++) like_headers[i] = 33;
    USE(like_headers + 2, 50, MPI_LONG);
    free(like_headers);
    MPI_Type_create_hvector(2, 1, (MPI_Aint)&second - (MPI_Aint)&first, MPI_INT, &both);
    MPI_Type_commit(&both);
    USE(&first, 1, both);
    MPI_Type_free(&both);
}

/* So is this, though an optimiser gives the data without a name the place of the later variable. */
CASE shared_place(void) {
    { USE((float[40]){0}, 40, MPI_FLOAT); }
    int later[20] = {0};
    USE(later, 20, MPI_INT);
}

int main(int argc, char **argv) {
    wrong = argc > 1 && !strcmp(argv[1], "wrong");
    begin();
    counts();
    types();
    derived_types();
    blocks();
    buffered();
    windows();
    look_alikes();
    shared_place();
    return MPI_Finalize();
}
