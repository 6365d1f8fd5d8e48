/* usage: many_sends never|late COUNT
 * Starts so many small sends, and waits for none of them or for all at the end. Prints its peak memory in kB. */
#include "case.h"
#include <sys/resource.h>

int main(int argc, char **argv) {
    int count = atoi(argv[2]), is_late = !strcmp(argv[1], "late"), value = 0;
    MPI_Request *sends = malloc((is_late ? count : 1) * sizeof *sends), receive;
    struct rusage usage;
    EXPECT(argc == 3);
    begin();
    for (int index = 0; index < count; index++) {
        MPI_Irecv(&value, 1, MPI_INT, 0, index % 30000, MPI_COMM_SELF, &receive);
        MPI_Isend(&rank, 1, MPI_INT, 0, index % 30000, MPI_COMM_SELF, &sends[is_late ? index : 0]);
        MPI_Wait(&receive, MPI_STATUS_IGNORE);
    }
    if (is_late) MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss);
    return MPI_Finalize();
}
