/* The program ends in a function that never returns, from a loop that only `exit` leaves. */
#include "show.h"

static _Noreturn void finish(double checksum) {
    printf("%g\n", checksum); /* gone */
    for (int tries = 0;; tries++)
        if (tries == 2) {
            MPI_Finalize();
            exit(0);
        }
}

static void hazards(void) {
    double checksum = 0;
    for (int i = 0; i < 100; i++) checksum += i; /* gone */
    show(rank + 3);
    finish(checksum);
}
