/* A library's session outlives MPI_Finalize. Each rank sends 4 bytes before that, and 8 after. */
#include "case.h"

int main(void) {
    begin();
#if HAS_MPI_4
    int data[2] = {0};
    MPI_Session session;
    MPI_Group everyone;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone);
    MPI_Comm_create_from_group(everyone, "mpitrace.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&everyone);
    MPI_Sendrecv_replace(data, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Finalize();
    MPI_Sendrecv_replace(data, 2, MPI_INT, next, 0, previous, 0, comm, MPI_STATUS_IGNORE);
    MPI_Comm_free(&comm);
    return MPI_Session_finalize(&session);
#else
    MPI_Finalize();
    return UNSUPPORTED;
#endif
}
