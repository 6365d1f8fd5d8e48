/* Rank 1 polls for a message, and sleeps or works between the polls. The message is sent only after
 * many of them, however slow the machine is. */
#include <time.h>

#include "case.h"

static void work(void) {
    for (clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 500;) {}
}

int main(int argc, char **argv) {
    MPI_Request request;
    int value = 0, done = 0;
    begin();
    EXPECT(argc == 2 && size == 2);
    if (rank == 0) {
        await_go("ready");
        MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
    } else {
        MPI_Irecv(&value, 1, MPI_INT, 0, 0, WORLD, &request);
        for (int round = 0; !done; round++) {
            MPI_Test(&request, &done, MPI_STATUS_IGNORE); /* @poll */
            if (round == 40) fclose(fopen("go", "w"));
            if (!strcmp(argv[1], "sleep")) usleep(1000);
            else work();
        }
    }
    if (rank == 0) unlink("go");
    MPI_Finalize();
    return 0;
}
