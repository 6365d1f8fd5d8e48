// A static object starts MPI and sends 4 bytes, and its destructor sends 8 and ends MPI.
// Built as a library, it is constructed before a preloaded one, and destroyed after it.
#include "case.h"

static struct Environment {
    int data[2] = {0, 0};

    Environment() {
        begin();
        MPI_Sendrecv_replace(data, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }

    ~Environment() {
        MPI_Sendrecv_replace(data, 2, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Finalize();
    }
} environment;

int main() { return 0; }
