/* Without MPI_Init, world rank 1 sends 12 bytes to world rank 0 in each of two overlapping sessions. */
#include "case.h"

#if HAS_MPI_4
static void exchange(MPI_Session session) {
    int data[3] = {0}, place;
    MPI_Group everyone, reversed;
    MPI_Comm comm;
    MPI_Group_from_session_pset(session, "mpi://WORLD", &everyone);
    MPI_Group_incl(everyone, 2, (int[]){1, 0}, &reversed);
    MPI_Comm_create_from_group(reversed, "mpitrace.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &place);
    if (place == 0) MPI_Send(data, 3, MPI_INT, 1, 0, comm);
    if (place == 1) MPI_Recv(data, 3, MPI_INT, MPI_ANY_SOURCE, 0, comm, MPI_STATUS_IGNORE);
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&reversed);
    MPI_Group_free(&everyone);
}

int main(void) {
    MPI_Session first, second;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &first);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &second);
    exchange(first);
    MPI_Session_finalize(&first);
    exchange(second);
    return MPI_Session_finalize(&second);
}
#else
int main(void) {
    begin();
    MPI_Finalize();
    return UNSUPPORTED;
}
#endif
