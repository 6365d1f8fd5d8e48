/* Makes calls until it is killed, and counts the finished ones in the file `count`, which outlives it.
 * Round i is MPI_Irecv, MPI_Iprobe and MPI_Test twice each, MPI_Send of i % 251 bytes, and MPI_Wait. */
#include "case.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>

#define COUNTED(call) (call, ++*finished)

int main(int argc, char **argv) {
    static char out[251], in[251];
    int file = open("count", O_RDWR | O_CREAT | O_TRUNC, 0600), flag;
    EXPECT(ftruncate(file, 8) == 0);
    volatile uint64_t *finished = mmap(NULL, 8, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    MPI_Request request;
    if (argc > 1 && strcmp(argv[1], "threaded") == 0) begin_threaded();
    else begin();
    alarm(200); /* If the test itself is killed, this must not fill the disk. */
    puts("counting");
    fflush(stdout);
    for (uint64_t i = 0;; i++) {
        /* Stretches of new tags, which fill the ring quickly, alternate with stretches of one tag. */
        int tag = i / 1000 % 2 ? 0 : i % 30011;
        COUNTED(MPI_Irecv(in, 251, MPI_CHAR, rank, tag, WORLD, &request));
        for (int poll = 0; poll < 2; poll++) {
            COUNTED(MPI_Iprobe(rank, 32000, WORLD, &flag, MPI_STATUS_IGNORE));
            COUNTED(MPI_Test(&request, &flag, MPI_STATUS_IGNORE));
        }
        COUNTED(MPI_Send(out, i % 251, MPI_CHAR, rank, tag, WORLD));
        COUNTED(MPI_Wait(&request, MPI_STATUS_IGNORE));
    }
}
