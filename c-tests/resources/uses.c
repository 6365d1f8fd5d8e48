/* Rank 1 fills 40 MB and frees them, and writes 3 MB to a file. Rank 0 sends it 8 MB. */
#include <fcntl.h>
#include <sys/mman.h>

#include "case.h"

enum { FILLED = 40000000, MESSAGE = 1000000 };

static char message[MESSAGE];

int main(void) {
    begin();
    memset(message, 1, MESSAGE);
    if (rank == 1) {
        char *memory = mmap(NULL, FILLED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(memory, FILLED, MADV_NOHUGEPAGE);
        memset(memory, 1, FILLED);
        munmap(memory, FILLED);
        int file = open("data", O_CREAT | O_WRONLY, 0600);
        for (int i = 0; i < 3; i++) EXPECT(write(file, message, MESSAGE) == MESSAGE);
    }
    for (int i = 0; i < 8; i++) MPI_Bcast(message, MESSAGE, MPI_BYTE, 0, WORLD);
    return MPI_Finalize();
}
