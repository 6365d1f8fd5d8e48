/* Another PMPI tool, which counts sends and reports at the end. */
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>

static int sends;

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buffer, count, type, target, tag, comm);
}

/* As in IPM, the level is followed by a name. */
int MPI_Pcontrol(const int level, ...) {
    va_list rest;
    va_start(rest, level);
    printf("the other tool saw %s\n", va_arg(rest, const char *));
    va_end(rest);
    return MPI_SUCCESS;
}

int MPI_Finalize(void) {
    printf("the other tool saw %d sends\n", sends);
    return PMPI_Finalize();
}
