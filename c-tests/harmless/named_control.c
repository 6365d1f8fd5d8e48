/* Gives MPI_Pcontrol a further argument, for other_tool.c. */
#include "case.h"

int main(void) {
    begin();
    MPI_Pcontrol(1, "solver");
    return MPI_Finalize();
}
