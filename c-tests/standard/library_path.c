/* Prints the path of the library that defines MPI's functions. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int main(void) {
    int version, subversion;
    Dl_info found;
    MPI_Get_version(&version, &subversion);
    return !dladdr(dlsym(RTLD_NEXT, "PMPI_Init"), &found) || printf("%s", found.dli_fname) < 0;
}
