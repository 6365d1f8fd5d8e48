/* Links to MPI and asks about it, but never starts it. */
#include "case.h"

int main(void) {
    int started, ended, version, subversion;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    MPI_Get_version(&version, &subversion);
    printf("started %d, ended %d\n", started, ended);
    return 0;
}
