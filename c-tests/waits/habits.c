/* Each case spends most of its time on one bad habit, at the line marked with the case's name. */
#include <time.h>

#include "case.h"

#define CASE(name) if (!strcmp(argv[1], name))

int main(int argc, char **argv) {
    static char data[1 << 20];
    MPI_File file;
    begin();
    EXPECT(argc == 2);
    CASE("tiny_messages") for (int i = 0; i < 50000; i++) {
        if (rank == 0) MPI_Send(data, 8, MPI_BYTE, 1, 0, WORLD); /* @tiny_messages */
        else MPI_Recv(data, 8, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CASE("busy_polling") {
        if (rank == 0) usleep(300000), MPI_Send(data, 8, MPI_BYTE, 1, 0, WORLD);
        for (int found = !rank; !found;) MPI_Iprobe(0, 0, WORLD, &found, MPI_STATUS_IGNORE); /* @busy_polling */
        if (rank == 1) MPI_Recv(data, 8, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CASE("small_io") {
        MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
        for (int i = 0; i < 50000; i++)
            MPI_File_write_at(file, 8 * (i * size + rank), data, 8, MPI_BYTE, MPI_STATUS_IGNORE); /* @small_io */
        MPI_File_close(&file);
    }
    CASE("shared_cores") {
        /* The test starts both ranks on one processor. */
        for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC * 3 / 10;) {}
    }
    MPI_Finalize();
    return 0;
}
