/* Twenty steps in which odd and even ranks take turns at the longer work. The work is sleep, so
 * that more ranks than cores can do it. Each argument really makes a change that predict imagines:
 * "perfect-balance", "remove-barriers" or "speed". */
#include <time.h>

#include "case.h"

static int is_given(const char *word, char **argv) {
    while (*++argv)
        if (strcmp(*argv, word) == 0) return 1;
    return 0;
}

int main(int argc, char **argv) {
    int sum;
    (void)argc;
    begin();
    for (int step = 0; step < 20; step++) {
        double milliseconds = 4 + 24.0 / size;
        if (!is_given("perfect-balance", argv)) milliseconds *= (rank + step) % 2 ? 1.5 : 0.5;
        if (is_given("speed", argv)) milliseconds /= 2;
        nanosleep(&(struct timespec){0, (long)(milliseconds * 1e6)}, NULL);
        if (step % 2) MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
        else if (!is_given("remove-barriers", argv)) MPI_Barrier(WORLD);
    }
    MPI_Finalize();
}
