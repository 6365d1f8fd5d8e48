/* Says whether a parallel region's body runs below a frame of the tracer: before MPI starts, after that, and in a
 * child process that never starts it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>

#include "case.h"

static void say(const char *when) {
    int is_hooked = 0;
#pragma omp parallel num_threads(2) reduction(| : is_hooked)
    {
        void *frames[16];
        Dl_info found;
        for (int left = backtrace(frames, 16); left > 0; left--)
            is_hooked |= dladdr(frames[left - 1], &found) && strstr(found.dli_fname, "libmpitrace");
    }
    printf("%s %d\n", when, is_hooked);
    fflush(stdout);
}

int main(int argc, char **argv) {
    char command[4096];
    say(argc > 1 ? argv[1] : "before");
    if (argc > 1) return 0;
    begin();
    say("during");
    snprintf(command, sizeof command, "'%s' child", argv[0]);
    EXPECT(system(command) == 0);
    return MPI_Finalize();
}
