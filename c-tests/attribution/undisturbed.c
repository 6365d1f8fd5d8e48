/* Uses what a sampler might take over or interrupt: sleeps, polls, profiling timers, signals and fork. */
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "case.h"
#include "forbid_perf.h"
#include "work.h"

static volatile sig_atomic_t ticks, strays;
static void on_tick(int signal) { ticks += signal == SIGPROF; }
static void on_stray(int signal) { strays = signal; }

int main(void) {
    int others[] = {SIGALRM, SIGVTALRM, SIGIO, SIGURG, SIGRTMIN, SIGRTMAX}, status;
    struct itimerval often = {{0, 5000}, {0, 5000}}, never = {{0, 0}, {0, 0}};
    forbid_perf_if_asked();
    for (int at = 0; at < 6; at++) signal(others[at], on_stray);
    signal(SIGPROF, on_tick);
    begin();
    for (int round = 0; round < 100; round++) {
        WORK(0.5);
        EXPECT(usleep(300) == 0);
        EXPECT(poll(NULL, 0, 1) == 0);
    }
    setitimer(ITIMER_PROF, &often, NULL);
    WORK(60);
    setitimer(ITIMER_PROF, &never, NULL);
    if (fork() == 0) {
        WORK(10);
        _exit(0);
    }
    EXPECT(wait(&status) > 0 && status == 0);
    EXPECT(ticks > 0 && strays == 0);
    return MPI_Finalize();
}
