/* Plays a script: argument R + 1 is what rank R does, as steps with spaces between them.
 *
 *   sDT  send to rank D with tag T        rST  receive from rank S with tag T; either may be *
 *   yDT  the same, synchronously          iST  post that receive       w  wait for all that are posted
 *   b    barrier                          pST  probe                   qST  poll until there is a message
 *   c    cancel the last posted receive   mST  matched probe and receive
 *   =S   fail unless the last receive or probe was from rank S
 */
#include "case.h"

int main(int argc, char **argv) {
    MPI_Request requests[16];
    MPI_Message message;
    MPI_Status status;
    int numbers[17], posted = 0;
    begin();
    EXPECT(argc == size + 1);
    for (char *step = strtok(argv[rank + 1], " "); step; step = strtok(NULL, " ")) {
        int peer = step[1] == '*' ? MPI_ANY_SOURCE : step[1] - '0', found = 0;
        int tag = !step[1] || step[2] == '*' ? MPI_ANY_TAG : step[2] - '0';
        switch (step[0]) {
        case 's': MPI_Send(&rank, 1, MPI_INT, peer, tag, WORLD); break;
        case 'y': MPI_Ssend(&rank, 1, MPI_INT, peer, tag, WORLD); break;
        case 'r': MPI_Recv(&numbers[16], 1, MPI_INT, peer, tag, WORLD, &status); break; /* @receive */
        case 'p': MPI_Probe(peer, tag, WORLD, &status); break;
        case 'b': MPI_Barrier(WORLD); break;
        case 'c': MPI_Cancel(&requests[posted - 1]); break;
        case '=': EXPECT(status.MPI_SOURCE == peer); break;
        case 'i':
            MPI_Irecv(&numbers[posted], 1, MPI_INT, peer, tag, WORLD, &requests[posted]);
            posted++;
            break;
        case 'w':
            MPI_Waitall(posted, requests, MPI_STATUSES_IGNORE);
            posted = 0;
            break;
        case 'q':
            for (; !found; usleep(100)) MPI_Iprobe(peer, tag, WORLD, &found, &status);
            break;
        case 'm':
            MPI_Mprobe(peer, tag, WORLD, &message, &status);
            MPI_Mrecv(&numbers[16], 1, MPI_INT, &message, &status);
            break;
        }
    }
    MPI_Finalize();
    return 0;
}
