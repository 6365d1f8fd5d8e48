/* Rank 1 sends rank 0 4,000 messages of 4 bytes and enters a call that cannot finish. Rank 0 polls 1,000
 * times, and then ends as the argument says. With `hang` it joins the deadlock. */
#include "case.h"

#include <signal.h>
#include <sys/resource.h>

int main(int argc, char **argv) {
    int value = 0, never, found;
    const char *how = argc > 1 ? argv[1] : "";
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    begin();
    for (int i = 0; i < 4000; i++) {
        if (rank == 1) MPI_Send(&value, 1, MPI_INT, 0, i, WORLD);
        if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 1, i, WORLD, MPI_STATUS_IGNORE);
    }
    /* Once rank 0 can see this call's message, rank 1 is surely inside it. */
    if (rank == 1) MPI_Sendrecv(&value, 1, MPI_INT, 0, 0, &never, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 1000; i++) MPI_Iprobe(1, 1, WORLD, &found, MPI_STATUS_IGNORE);

    if (!strcmp(how, "MPI_Abort")) MPI_Abort(WORLD, 5), pause(); /* MPICH 5 returns, and is killed later. */
    if (!strcmp(how, "fatal")) MPI_Ssend(&value, 1, MPI_INT, size, 0, WORLD);
    if (!strcmp(how, "abort")) abort();
    if (!strcmp(how, "segfault")) *(volatile int *)(size_t)value = 1;
    if (!strcmp(how, "exit")) exit(5);
    if (!strcmp(how, "_exit")) _exit(5);
    if (!strcmp(how, "SIGTERM")) raise(SIGTERM);
    if (!strcmp(how, "SIGKILL")) raise(SIGKILL);
    return MPI_Barrier(WORLD);
}
