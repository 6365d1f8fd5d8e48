/* Loads plug-ins once MPI has started: by their paths, and by a name that only its own RUNPATH leads to. */
#define _GNU_SOURCE
#include <dlfcn.h>

#include "case.h"

/* Each plug-in's constructor sets this. */
int (*registered)(void);

int main(void) {
    void *next_before = dlsym(RTLD_NEXT, "MPI_Send");
    /* This gives dlsym a stub in the program, through which every library's calls go. */
    void *(*volatile look_up)(void *, const char *) = dlsym;
    begin();
    EXPECT(look_up(RTLD_NEXT, "MPI_Send") == next_before);
    EXPECT(!dlopen("./absent.so", RTLD_NOW) && strstr(dlerror(), "absent.so"));
    for (int round = 0; round < 2; round++) {
        void *lazy = dlopen("./lazy.so", RTLD_LAZY);
        EXPECT(lazy && !dlerror() && registered());
        dlclose(lazy);
    }
    EXPECT(dlopen("./sealed.so", RTLD_NOW) && registered());
    void *searched = dlopen("searched.so", RTLD_NOW);
    EXPECT(searched && !dlsym(searched, "absent") && strstr(dlerror(), "absent") && registered());
    return MPI_Finalize();
}
