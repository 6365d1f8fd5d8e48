/* One wrapper that is reached in several ways: through large and aligned frames, a recursion and a callback. */
#include "case.h"
#include "work.h"

OUT_OF_LINE void halo(void) { MPI_Barrier(WORLD); }
OUT_OF_LINE void plain(void) { halo(); }

OUT_OF_LINE void large(int length) {
    volatile char fixed[600000], varying[length];
    fixed[0] = varying[0] = 1;
    halo();
    sink += fixed[0] + varying[0];
}

OUT_OF_LINE void aligned(int length) {
    volatile double vector[8] __attribute__((aligned(64))), varying[length];
    vector[0] = varying[0] = 1;
    halo();
    sink += vector[0] + varying[0];
}

OUT_OF_LINE void around(int length) {
    aligned(length);
}

OUT_OF_LINE void recurse(int depth) {
    if (depth) recurse(depth - 1);
    else halo();
    sink += depth;
}

static int destructor(MPI_Comm comm, int key, void *value, void *extra) {
    (void)comm, (void)key, (void)value, (void)extra;
    halo();
    return MPI_SUCCESS;
}

int main(void) {
    int key;
    begin();
    for (int round = 1; round <= 3; round++) plain(), large(100 * round), around(10 * round);
    recurse(2);
    recurse(40);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, destructor, &key, NULL);
    MPI_Comm_set_attr(WORLD, key, NULL);
    MPI_Comm_delete_attr(WORLD, key);
    MPI_Comm_free_keyval(&key);
    return MPI_Finalize();
}
