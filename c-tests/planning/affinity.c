/* Each rank prints its number and the processors that it may run on. */
#define _GNU_SOURCE
#include <sched.h>

#include "case.h"

int main(void) {
    cpu_set_t allowed;
    char line[8192];
    begin();
    EXPECT(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    int length = sprintf(line, "%d", rank);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed)) length += sprintf(line + length, " %d", cpu);
    line[length++] = '\n';
    /* One write, so that the ranks' lines do not mix. */
    EXPECT(write(STDOUT_FILENO, line, length) == length);
    MPI_Finalize();
}
