/* Opens a session beside the world. With the argument `right` it ends both, and with `wrong` the world only. */
#include "case.h"

int main(int argc, char **argv) {
    EXPECT(argc > 1 && argv[1]);
#if HAS_MPI_4
    MPI_Session session;
    begin();
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    if (!strcmp(argv[1], "right")) MPI_Session_finalize(&session);
    MPI_Finalize(); /* @finalize */
    return 0;
#else
    return UNSUPPORTED;
#endif
}
