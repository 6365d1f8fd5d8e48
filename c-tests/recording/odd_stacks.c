/* usage: odd_stacks coroutine|damaged|recursion
 * Makes 50,000 barriers from stacks that cannot be walked to their end, or that never come again. */
#include "case.h"
#include <ucontext.h>

enum { BARRIERS = 50000 };
#define FRAME __attribute__((noipa)) static void

FRAME barriers(void) {
    for (int count = 0; count < BARRIERS; count++) MPI_Barrier(MPI_COMM_SELF);
}

FRAME coroutine(void) {
    static ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = (stack_t){.ss_sp = malloc(1 << 15), .ss_size = 1 << 15};
    callee.uc_link = &caller;
    makecontext(&callee, barriers, 0);
    swapcontext(&caller, &callee);
}

/* Its saved frame pointer and return address lead nowhere while the calls are made. */
FRAME damaged(void) {
    void *volatile *record = __builtin_frame_address(0);
    void *frame = record[0], *caller = record[1];
    record[0] = (void *)8, record[1] = (void *)0xDEAD0000BEEF;
    barriers();
    record[0] = frame, record[1] = caller;
}

/* Each bit of `route` chooses one of two call sites. */
FRAME descend(int route, int depth) {
    if (depth == 0) MPI_Barrier(MPI_COMM_SELF);
    else if (route & 1) descend(route >> 1, depth - 1);
    else descend(route >> 1, depth - 1);
}

int main(int argc, char **argv) {
    EXPECT(argc == 2);
    begin();
    if (!strcmp(argv[1], "coroutine")) coroutine();
    else if (!strcmp(argv[1], "damaged")) damaged();
    else for (int route = 0; route < BARRIERS; route++) descend(route, 16);
    return MPI_Finalize();
}
