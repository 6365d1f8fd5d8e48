/* Below a frame of 1 MiB, one loop computes for 100 ms, and another for 200 ms in a function without loops. */
#include "case.h"
#include "forbid_perf.h"
#include "work.h"

#define FOUR_TIMES(step) step, step, step, step

OUT_OF_LINE void straight(void) { FOUR_TIMES((FOUR_TIMES((FOUR_TIMES(sink += 1))))); } /* @callee */

OUT_OF_LINE void two_loops(void) {
    WORK(100); /* @own_loop */
    for (double end = cpu_ms() + 200; cpu_ms() < end;) {
        for (int round = 0; round < 2000; round++) straight(); /* @callers_loop */
    }
}

OUT_OF_LINE void large_frame(void) {
    volatile char scratch[1 << 20];
    scratch[0] = 1;
    two_loops();
    MPI_Barrier(WORLD);
    sink += scratch[0];
}

int main(void) {
    forbid_perf_if_asked();
    begin();
    large_frame();
    return MPI_Finalize();
}
