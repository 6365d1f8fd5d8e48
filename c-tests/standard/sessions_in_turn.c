/* MPI is started and ended twice, and each rank sends 4 bytes each time. */
#include "case.h"

int main(void) {
#if MPI_VERSION >= 5 || (defined OMPI_MAJOR_VERSION && HAS_MPI_4)
    for (int turn = 0; turn < 2; turn++) {
        MPI_Session session;
        MPI_Group everyone;
        MPI_Comm comm;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
        MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone);
        MPI_Comm_create_from_group(everyone, "mpitrace.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
        MPI_Comm_rank(comm, &rank);
        MPI_Sendrecv_replace(&size, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, comm, MPI_STATUS_IGNORE);
        MPI_Comm_free(&comm);
        MPI_Group_free(&everyone);
        MPI_Session_finalize(&session);
    }
    return 0;
#else
    begin();
    MPI_Finalize();
    return UNSUPPORTED;
#endif
}
