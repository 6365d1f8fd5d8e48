/* Computes in one small loop for 0.3 s of processor time. */
#include <time.h>

#include "case.h"

int main(void) {
    begin();
    for (clock_t end = clock() + 3 * CLOCKS_PER_SEC / 10; clock() < end;)
        for (volatile int i = 0; i < 1000000; i++) continue;
    return MPI_Finalize();
}
