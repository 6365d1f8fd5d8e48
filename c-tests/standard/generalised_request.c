/* A generalised request whose status looks like a message, and whose callback sends 4 bytes to oneself. */
#include "case.h"

static int query(void *state, MPI_Status *status) {
    (void)state;
    status->MPI_SOURCE = status->MPI_TAG = 0;
    MPI_Status_set_cancelled(status, 0);
    return MPI_Status_set_elements(status, MPI_INT, 1000);
}

static int release(void *state) {
    int in;
    return MPI_Sendrecv(state, 1, MPI_INT, 0, 0, &in, 1, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
}

static int cancel(void *state, int complete) {
    (void)state, (void)complete;
    return MPI_SUCCESS;
}

int main(void) {
    int state = 0, count;
    MPI_Request request;
    MPI_Status status;
    begin();
    MPI_Grequest_start(query, release, cancel, &state, &request);
    MPI_Grequest_complete(request);
    MPI_Wait(&request, &status);
    MPI_Get_count(&status, MPI_INT, &count);
    EXPECT(count == 1000);
    return MPI_Finalize();
}
