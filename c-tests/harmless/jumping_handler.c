/* An error handler leaves by longjmp, as those of R and Lua do, 100 times. Then each rank sends 4 bytes. */
#include "case.h"

#include <setjmp.h>

static jmp_buf recovery;

static void jump(MPI_Comm *comm, int *code, ...) {
    (void)comm, (void)code;
    longjmp(recovery, 1);
}

int main(void) {
    static int value, jumps;
    MPI_Errhandler handler;
    begin();
    MPI_Comm_create_errhandler(jump, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    if (setjmp(recovery)) jumps++;
    if (jumps < 100) MPI_Send(&value, 1, MPI_INT, size, 0, WORLD);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Errhandler_free(&handler);
    return MPI_Finalize();
}
