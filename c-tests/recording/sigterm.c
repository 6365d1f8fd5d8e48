/* usage: sigterm default|own|chained|child
 * Makes 1,000 barriers, and then SIGTERM comes: with its default action, to a handler that was there before
 * MPI_Init, to a later one that calls the one before it, or to a child. */
#include "case.h"
#include <signal.h>
#include <sys/wait.h>

static struct sigaction before;
static volatile sig_atomic_t signals;

static void count(int signal, siginfo_t *info, void *context) {
    signals++;
    if (before.sa_flags & SA_SIGINFO) before.sa_sigaction(signal, info, context);
}

int main(int argc, char **argv) {
    struct sigaction own = {.sa_sigaction = count, .sa_flags = SA_SIGINFO}, now;
    int status;
    if (!strcmp(argv[1], "own")) sigaction(SIGTERM, &own, NULL);
    EXPECT(argc == 2);
    begin();
    sigaction(SIGTERM, NULL, &now);
    EXPECT(strcmp(argv[1], "own") ? now.sa_handler == SIG_DFL : now.sa_sigaction == count);
    if (!strcmp(argv[1], "chained")) sigaction(SIGTERM, &own, &before);
    for (int barrier = 0; barrier < 1000; barrier++) MPI_Barrier(WORLD);
    if (!strcmp(argv[1], "child")) {
        if (fork() == 0) raise(SIGTERM), _exit(0);
        EXPECT(wait(&status) > 0 && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    } else {
        raise(SIGTERM);
        EXPECT(signals == 1);
    }
    return MPI_Finalize();
}
