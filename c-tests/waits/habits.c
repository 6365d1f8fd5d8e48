/* Each case spends most of its time on one bad habit, at the line marked with the case's name. It does so
 * in rounds, each between two calls of MPI_Scan, and never needs another process to have a core. */
#include <time.h>

#include "case.h"

#define CASE(name) if (!strcmp(argv[1], name))
#define FOR_MS(time) for (clock_t start = clock(); clock() - start < (time) * CLOCKS_PER_SEC / 1000;)

static char data[2000];

static void mark(void) { MPI_Scan(MPI_IN_PLACE, data, 1, MPI_BYTE, MPI_BOR, MPI_COMM_SELF); }

/* Rounds so short that some fit into one turn on a crowded core. */
static void tiny_messages(void) {
    MPI_Datatype scattered;
    MPI_Type_vector(800, 1, 2, MPI_BYTE, &scattered);
    MPI_Type_commit(&scattered);
    for (int round = 0; round < 20; round++) {
        int sent = 0;
        usleep(10000);
        mark();
        FOR_MS(3) for (int i = 0; i < 120; i++, sent++) MPI_Send(data, 1, scattered, rank, 0, WORLD); /* @tiny_messages */
        mark();
        while (sent--) MPI_Recv(data, 800, MPI_BYTE, rank, 0, WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Type_free(&scattered);
}

/* Each poll has other messages to look through, so that it outweighs an unoptimised tracer. */
static void busy_polling(void) {
    int found;
    for (int i = 0; i < 2000; i++) MPI_Send(data, 0, MPI_BYTE, rank, 1, WORLD);
    mark();
    FOR_MS(200) for (int i = 0; i < 1000; i++) MPI_Iprobe(rank, 0, WORLD, &found, MPI_STATUS_IGNORE); /* @busy_polling */
    mark();
    for (int i = 0; i < 2000; i++) MPI_Recv(data, 0, MPI_BYTE, rank, 1, WORLD, MPI_STATUS_IGNORE);
}

static void small_io(void) {
    MPI_File file;
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    mark();
    FOR_MS(200) for (int i = 0; i < 100; i++) MPI_File_write_at(file, 8 * i, data, 8, MPI_BYTE, MPI_STATUS_IGNORE); /* @small_io */
    mark();
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    begin();
    EXPECT(argc == 2);
    CASE("tiny_messages") tiny_messages();
    CASE("busy_polling") busy_polling();
    CASE("small_io") small_io();
    /* The test starts both ranks on one processor. */
    CASE("shared_cores") FOR_MS(300) {}
    MPI_Finalize();
    return 0;
}
