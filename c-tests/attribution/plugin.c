/* Built twice under different names, to be loaded at the same address one after the other. */
#include "case.h"
#include "work.h"

OUT_OF_LINE void NAME(void) {
    WORK(4);
    MPI_Barrier(WORLD);
}

void enter(void) { NAME(); }
