/* Links to no MPI. Loads one privately, and then loads, runs and unloads each plug-in, likely at one address.
 *
 * usage: plugin_host MPI_LIBRARY PLUGIN... */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv) {
    /* As a language's runtime may, past any hook on the name. */
    int (*unload)(void *) = (int (*)(void *))dlsym(dlopen(NULL, RTLD_NOW), "dlclose");
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        if (!library) return fprintf(stderr, "%s\n", dlerror());
        if (i == 1) continue;
        ((void (*)(void))dlsym(library, "run"))();
        unload(library);
    }
    return 0;
}
