// An error handler throws through MPI and the tracer, three times: the last two in a call that the
// tracer has come to know. Then each rank sends 4 bytes.
#include "case.h"

#include <stdexcept>

static void raise_error(MPI_Comm *, int *, ...) { throw std::runtime_error("refused"); }

int main() {
    int value = 0, caught = 0;
    MPI_Errhandler handler;
    begin();
    MPI_Comm_create_errhandler(raise_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    for (volatile int i = 0; i < 9; i = i + 1) {
        try {
            MPI_Send(i % 4 ? &value : nullptr, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD);
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    EXPECT(caught == 3);
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Errhandler_free(&handler);
    return MPI_Finalize();
}
