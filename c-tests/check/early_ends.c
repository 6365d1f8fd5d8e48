/* Two ranks that do not finish, chosen by the argument. Rank 1 is the odd one. */
#define _GNU_SOURCE
#include "case.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/syscall.h>

#define OUT_OF_LINE __attribute__((noinline)) static

static volatile int converged;
static int number;

/* A file `meminfo` in the working folder stands for the node's. */
int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    int mode = va_arg(rest, int);
    va_end(rest);
    if (!strcmp(path, "/proc/meminfo") && access("meminfo", F_OK) == 0) path = "meminfo";
    return syscall(SYS_openat, AT_FDCWD, path, flags, mode);
}

OUT_OF_LINE void iterate(void) { while (!converged) continue; } /* @iterate */

OUT_OF_LINE void doze(void) {
    volatile char with_a_frame_pointer[size];
    with_a_frame_pointer[0] = sleep(1000); /* @doze */
    number = with_a_frame_pointer[0];
}

OUT_OF_LINE void sum(void) { MPI_Allreduce(&rank, &number, 1, MPI_INT, MPI_SUM, WORLD); }

OUT_OF_LINE void solve(const char *how) {
    if (rank == 1 && !strcmp(how, "iterate")) iterate();
    if (rank == 1 && !strcmp(how, "doze")) doze();
    if (rank == 1 && !strcmp(how, "_exit")) _exit(7); /* @exit */
    if (rank == 1 && !strcmp(how, "killed")) raise(SIGKILL);
    sum();
}

/* Both poll for a message that never comes, and give up when the test says go. */
static void poll_in_vain(void) {
    for (int found = 0; !found && access("go", F_OK) != 0; usleep(1000)) {
        MPI_Iprobe(1 - rank, 0, WORLD, &found, MPI_STATUS_IGNORE); /* @polls */
    }
}

int main(int argc, char **argv) {
    const char *own_rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    if (!strcmp(argv[1], "late") && atoi(own_rank) == 1) await_go("late");
    MPI_Init(&argc, &argv); /* @start */
    learn_place();
    MPI_Barrier(WORLD);
    while (!strcmp(argv[1], "steady")) sum(), usleep(1000);
    if (!strcmp(argv[1], "polls")) poll_in_vain();
    solve(argv[1]);
    return MPI_Finalize();
}
