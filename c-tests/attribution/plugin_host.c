/* Loads, runs and unloads the libraries that it is given, in turns. */
#include <dlfcn.h>

#include "case.h"

int main(int count, char **libraries) {
    begin();
    for (int round = 0; round < 40; round++) {
        void *library = dlopen(libraries[1 + round % (count - 1)], RTLD_NOW);
        EXPECT(library);
        ((void (*)(void))dlsym(library, "enter"))();
        EXPECT(dlclose(library) == 0);
    }
    return MPI_Finalize();
}
