/* Gives MPI 1,000 different callbacks, each of which makes a call. */
#include "case.h"

#define TEN(each, name) each(name##0) each(name##1) each(name##2) each(name##3) each(name##4) \
    each(name##5) each(name##6) each(name##7) each(name##8) each(name##9)
#define HUNDRED(each, name) TEN(each, name##0) TEN(each, name##1) TEN(each, name##2) TEN(each, name##3) \
    TEN(each, name##4) TEN(each, name##5) TEN(each, name##6) TEN(each, name##7) TEN(each, name##8) TEN(each, name##9)
#define ALL(each) HUNDRED(each, a) HUNDRED(each, b) HUNDRED(each, c) HUNDRED(each, d) HUNDRED(each, e) \
    HUNDRED(each, f) HUNDRED(each, g) HUNDRED(each, h) HUNDRED(each, i) HUNDRED(each, k)

#define DEFINE(name) \
    static int name(MPI_Comm comm, int key, void *value, void *extra) { \
        (void)comm, (void)key, (void)value, (void)extra; \
        return MPI_Barrier(MPI_COMM_SELF); \
    }
#define LIST(name) name,

ALL(DEFINE)
static MPI_Comm_delete_attr_function *const callbacks[] = {ALL(LIST)};

int main(void) {
    MPI_Comm comm;
    begin();
    MPI_Comm_dup(WORLD, &comm);
    for (size_t index = 0; index < sizeof callbacks / sizeof *callbacks; index++) {
        int key;
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callbacks[index], &key, NULL);
        MPI_Comm_set_attr(comm, key, NULL);
    }
    MPI_Comm_free(&comm);
    return MPI_Finalize();
}
