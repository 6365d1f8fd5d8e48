/* Links to no MPI. Loads one privately, and then loads, runs and unloads each plug-in, likely at one address.
 *
 * usage: plugin_host MPI_LIBRARY PLUGIN... */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        if (!library) return fprintf(stderr, "%s\n", dlerror());
        if (i == 1) continue;
        ((void (*)(void))dlsym(library, "run"))();
        dlclose(library);
    }
    return 0;
}
