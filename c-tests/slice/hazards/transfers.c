/* More ways for a value to travel: the rarer collectives, windows, attributes and MPI's files. */
#include "show.h"

static void collectives(int next, int previous) {
    int in[2] = {0}, out[2] = {0}, ones[2] = {1, 1}, places[2] = {0, 1}, got = 0;
    MPI_Request request;
    out[0] = 3 + rank, out[1] = 5 + rank;
    MPI_Reduce_scatter(out, &got, ones, MPI_INT, MPI_SUM, WORLD);
    show(got);
    long running = 0;
    running = 7 + rank;
    MPI_Iscan(MPI_IN_PLACE, &running, 1, MPI_LONG, MPI_PROD, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    show(running);
    int dealt[2] = {0};
    dealt[1] = 9;
    if (rank == 0) MPI_Scatterv(dealt, ones, places, MPI_INT, MPI_IN_PLACE, 0, MPI_INT, 0, WORLD);
    else MPI_Scatterv(NULL, NULL, NULL, MPI_DOUBLE, in, 1, MPI_INT, 0, WORLD);
    show(in[0]);
    MPI_Comm ring, alone, between;
    int periodic = 1, offered = 0, around[2];
    MPI_Cart_create(WORLD, 1, &size, &periodic, 0, &ring);
    offered = 11 + rank;
    MPI_Neighbor_allgather(&offered, 1, MPI_INT, around, 1, MPI_INT, ring);
    show(around[1]);
    MPI_Comm_split(WORLD, rank, 0, &alone);
    MPI_Intercomm_create(alone, 0, WORLD, next, 5, &between);
    short told = 0, heard = 0;
    told = 13;
    if (rank == 0) MPI_Bcast(&told, 1, MPI_SHORT, MPI_ROOT, between);
    else MPI_Bcast(&heard, 1, MPI_SHORT, 0, between);
    show(heard);
    int part = 0, whole = 1;
    part = 14;
    MPI_Reduce_local(&part, &whole, 1, MPI_INT, MPI_SUM);
    show(whole);
    int letter = 0, read = 0;
    MPI_Message message;
    letter = 16 + rank;
    MPI_Isend(&letter, 1, MPI_INT, next, 6, WORLD, &request);
    MPI_Mprobe(previous, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(&read, 1, MPI_INT, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    show(read);
}

static void windows(int next) {
    int *mine, *theirs, unit, added = 0, before = 0;
    MPI_Aint bytes;
    MPI_Win window;
    MPI_Win_allocate_shared(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &mine, &window);
    MPI_Win_shared_query(window, next, &bytes, &unit, &theirs);
    MPI_Win_fence(0, window);
    *theirs = 21 + rank;
    MPI_Win_fence(0, window);
    show(*mine);
    added = 2;
    MPI_Win_fence(0, window);
    MPI_Fetch_and_op(&added, &before, MPI_INT, next, 0, MPI_SUM, window);
    MPI_Win_fence(0, window);
    show(before * *mine);
    MPI_Win_free(&window);
}

static void attributes(void) {
    static int held;
    int key, found, *value;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(WORLD, key, &held);
    held = 31;
    MPI_Comm_get_attr(WORLD, key, &value, &found);
    show(*value);
}

static void files(int next) {
    int written = 0, read = 0;
    MPI_File file;
    MPI_File_open(WORLD, "exchange.bin", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    written = 41 + rank;
    MPI_File_write_ordered(file, &written, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    MPI_Barrier(WORLD);
    MPI_File_open(WORLD, "exchange.bin", MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_read_at_all_begin(file, next * sizeof read, &read, 1, MPI_INT);
    MPI_File_read_at_all_end(file, &read, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    show(read);
}

static void hazards(void) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    collectives(next, previous);
    windows(next);
    attributes();
    files(next);
    double noise = 0, sum;
    for (int i = 0; i < 100; i++) noise += i; /* gone */
    MPI_Allreduce(&noise, &sum, 1, MPI_DOUBLE, MPI_SUM, WORLD);
}
