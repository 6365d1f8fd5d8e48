/* Regions before MPI starts, with parameters, left open, and with page faults and sleeps to count. */
#include <mpitrace.h>
#include <sys/mman.h>

#include "case.h"
#include "forbid_perf.h"

static void touch(long pages) {
    long page = sysconf(_SC_PAGESIZE);
    volatile char *memory = mmap(NULL, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise((void *)memory, pages * page, MADV_NOHUGEPAGE);
    for (long at = 0; at < pages; at++) memory[at * page] = 1;
    munmap((void *)memory, pages * page);
}

int main(void) {
    forbid_perf_if_asked();
    mpitrace_begin("all");
    begin();
    for (int step = 0; step < 4; step++) {
        mpitrace_begin("step");
        mpitrace_begin_int("level", step % 2);
        touch(step == 3 ? 3000 : 1000);
        MPI_Barrier(WORLD);
        mpitrace_end("level");
        mpitrace_begin_string("field", "pressure");
        for (int nap = 0; nap < 5; nap++) usleep(1000);
        mpitrace_end("step");
    }
    MPI_Finalize();
    mpitrace_end("all");
    return 0;
}
