/* Another PMPI tool, which counts sends and reports at the end. */
#include <mpi.h>
#include <stdio.h>

static int sends;

int MPI_Send(const void *buffer, int count, MPI_Datatype type, int target, int tag, MPI_Comm comm) {
    sends++;
    return PMPI_Send(buffer, count, type, target, tag, comm);
}

int MPI_Finalize(void) {
    printf("the other tool saw %d sends\n", sends);
    return PMPI_Finalize();
}
