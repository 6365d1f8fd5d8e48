/* An MPI of an unknown kind. With -DSERIAL it is a stand-in without a profiling interface, as LAMMPS has. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv) { return argc || argv; }

int MPI_Send(const char *text, int count, long type, int peer, int tag, long comm) {
    printf("%s %d %ld %d %d %ld\n", text, count, type, peer, tag, comm);
    return 42;
}

int MPI_Finalize(void) { return 0; }

#ifndef SERIAL
int PMPI_Get_version(int *version, int *subversion) { return *version = *subversion = 0; }
#endif
