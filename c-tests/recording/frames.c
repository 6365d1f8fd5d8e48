/* Makes a barrier below nine frames that point into each other, and one below three that are aligned anew. */
#include "case.h"

struct link {
    struct link *outer;
    long depth;
};

__attribute__((noipa)) static void chain(struct link *outer, long depth) {
    struct link own = {outer, depth};
    if (depth > 0) chain(&own, depth - 1);
    else MPI_Barrier(WORLD);
    if (outer) outer->depth += own.depth;
}

__attribute__((noipa)) static void aligned(char *outer, int depth) {
    _Alignas(64) char vector[64] = {0};
    char varying[1 + 16 * depth];
    varying[0] = outer[0];
    if (depth > 0) aligned(vector, depth - 1);
    else MPI_Barrier(WORLD);
    __asm__ volatile("" : : "r"(varying), "r"(vector) : "memory");
}

int main(void) {
    begin();
    chain(NULL, 8);
    aligned("", 2);
    MPI_Finalize();
}
