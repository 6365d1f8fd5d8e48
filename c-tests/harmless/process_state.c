/* Prints the state of the process that a library could disturb, after calls that make the tracer work. */
#include "case.h"

#include <errno.h>
#include <fenv.h>
#include <signal.h>
#include <sys/stat.h>

int main(void) {
    int value = 0, spoiled = 0;
    sigset_t blocked;
    begin();
    MPI_Sendrecv_replace(&value, 1, MPI_INT, rank, 0, rank, 0, WORLD, MPI_STATUS_IGNORE);
    /* Fortran programs often trap these, and report them when they stop. */
    int serious = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
    feclearexcept(serious);
    for (int tag = 0; tag < 30000; tag++) {
        errno = EDOM;
        MPI_Send(&value, 1, MPI_INT, MPI_PROC_NULL, tag, WORLD);
        spoiled += errno != EDOM;
    }
    printf("errno spoiled %d times, exceptions %d, umask %o\n", spoiled, fetestexcept(serious), umask(0));
    sigprocmask(SIG_BLOCK, NULL, &blocked);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        printf("signal %d: default %d, blocked %d\n", number, action.sa_handler == SIG_DFL, sigismember(&blocked, number));
    }
    return MPI_Finalize();
}
