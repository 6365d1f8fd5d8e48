/* Takes long enough to be timed again, and appends the number that it reads to a file. Argument: that file. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int input = 0;
    MPI_Init(&argc, &argv);
    scanf("%d", &input);
    usleep(110000);
    FILE *log = fopen(argv[1], "a");
    fprintf(log, "%d", input);
    fclose(log);
    return MPI_Finalize();
}
