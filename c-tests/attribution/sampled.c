/* Rank 0 computes for 300 ms in `heavy`, while the others wait in MPI. Then all take 100 ms in
 * `light`, and as much in a pause. */
#include "case.h"
#include "forbid_perf.h"
#include "work.h"

OUT_OF_LINE void heavy(void) { WORK(300); }
OUT_OF_LINE void light(void) { WORK(100); }
OUT_OF_LINE void unseen(void) { WORK(100); }

int main(void) {
    forbid_perf_if_asked();
    begin();
    MPI_Barrier(WORLD);
    if (rank == 0) heavy();
    MPI_Barrier(WORLD);
    light();
    MPI_Pcontrol(0);
    unseen();
    MPI_Pcontrol(1);
    return MPI_Finalize();
}
