/* Has no OpenMP of its own. It loads the libraries that are its arguments once MPI has started, and calls each twice. */
#include <dlfcn.h>

#include "case.h"

int main(int argc, char **argv) {
    begin();
    for (int at = 1; at < argc; at++) {
        int (*count_threads)(void) = dlsym(dlopen(argv[at], RTLD_LAZY | RTLD_DEEPBIND), "count_threads");
        EXPECT(count_threads() + count_threads() == 4);
    }
    return MPI_Finalize();
}
