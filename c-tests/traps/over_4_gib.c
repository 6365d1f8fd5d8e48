/* One message of 4,100 MiB, whose size fits no 32-bit number. Its buffer is 4 MiB, mapped over and over. */
#define _GNU_SOURCE
#include "case.h"

#include <sys/mman.h>

enum { PIECE = 4 << 20, PIECES = 1025 };

int main(void) {
    MPI_Datatype piece;
    begin();
    int memory = memfd_create("piece", 0);
    EXPECT(ftruncate(memory, PIECE) == 0);
    char *buffer = mmap(NULL, (size_t)PIECE * PIECES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (size_t i = 0; i < PIECES; i++) {
        int flags = MAP_SHARED | MAP_FIXED | MAP_POPULATE;
        EXPECT(mmap(buffer + i * PIECE, PIECE, PROT_READ | PROT_WRITE, flags, memory, 0) != MAP_FAILED);
    }
    MPI_Type_contiguous(PIECE, MPI_CHAR, &piece);
    MPI_Type_commit(&piece);
    if (rank == 0) MPI_Send(buffer, PIECES, piece, 1, 0, WORLD);
    if (rank == 1) MPI_Recv(buffer, PIECES, piece, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Type_free(&piece);
    return MPI_Finalize();
}
