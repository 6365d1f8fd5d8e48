/* A library in front of Open MPI's, as its version 6 has: MPI's predefined objects are not in it, and it has the
 * standard ABI's query, with the answer that is compiled in as MAJOR. */
#define _GNU_SOURCE
#include <dlfcn.h>

int PMPI_Abi_get_version(int *major, int *minor) {
    *major = MAJOR;
    *minor = 0;
    return 0;
}

int PMPI_Get_version(int *version, int *subversion) {
    int (*behind)(int *, int *) = dlsym(RTLD_NEXT, __func__);
    return behind(version, subversion);
}
