/* A plug-in for plugin_host.c. The FIRST starts MPI and sends 4 bytes; the other sends 8 and ends MPI. */
#include "case.h"

void run(void) {
    int data[2] = {0};
    int started;
    MPI_Initialized(&started);
    if (!started) MPI_Init(NULL, NULL);
    learn_place();
#ifdef FIRST
    MPI_Sendrecv_replace(data, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE); /* @first */
#else
    MPI_Sendrecv_replace(data, 2, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE); /* @second */
#endif
    if (started) MPI_Finalize();
}
