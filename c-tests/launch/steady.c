/* A healthy job that spends its time inside MPI. It prints `running PID` and two variables of its
 * environment, goes on until the file `go` appears, and then prints how often it has got SIGUSR1. */
#include "case.h"

#include <signal.h>

static volatile sig_atomic_t signals;

static void count(int number) { signals += number == SIGUSR1; }

static const char *variable(const char *name) { return getenv(name) ? getenv(name) : "-"; }

int main(void) {
    static int block[1 << 16];
    begin();
    signal(SIGUSR1, count);
    alarm(600);
    printf("running %d with %s %s\n", getpid(), variable("FIRST"), variable("SECOND"));
    fflush(stdout);
    while (!block[0]) {
        block[0] = access("go", F_OK) == 0;
        MPI_Allreduce(MPI_IN_PLACE, block, 1 << 16, MPI_INT, MPI_MAX, WORLD);
    }
    printf("signals: %d\n", signals);
    return MPI_Finalize();
}
