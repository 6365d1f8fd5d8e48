/* Each rank sends 48 bytes to the next, 20 times or as often as the argument says. */
#include "case.h"

int main(int argc, char **argv) {
    int rounds = argc > 1 ? atoi(argv[1]) : 20;
    double out[6] = {0}, in[6];
    begin();
    for (int round = 0; round < rounds; round++) {
        MPI_Request request;
        out[0] = rank;
        MPI_Irecv(in, 6, MPI_DOUBLE, previous, 0, WORLD, &request); /* @receive */
        MPI_Send(out, 6, MPI_DOUBLE, next, 0, WORLD);               /* @send */
        MPI_Wait(&request, MPI_STATUS_IGNORE);                      /* @wait */
        EXPECT(in[0] == previous);
    }
    printf("rank %d is done\n", rank);
    return MPI_Finalize();
}
