/* Three reductions of the program's own get the right function, datatype and operands. */
#include "case.h"

#define OPERATION(name, expression)                                             \
    static void name(void *in, void *in_out, int *count, MPI_Datatype *type) { \
        int a = *(int *)in, b = *(int *)in_out;                                 \
        EXPECT(*count == 1 && *type == MPI_INT);                                \
        *(int *)in_out = expression;                                            \
    }

OPERATION(add, a + b)
OPERATION(multiply, a * b)
OPERATION(join, 10 * a + b)

int main(void) {
    MPI_User_function *functions[3] = {add, multiply, join};
    int expected[3] = {7, 12, 34};
    begin();
    for (int i = 0; i < 3; i++) {
        int value = 3 + rank;
        MPI_Op operation;
        MPI_Op_create(functions[i], i < 2, &operation);
        MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, operation, WORLD);
        EXPECT(value == expected[i]);
        MPI_Op_free(&operation);
    }
    return MPI_Finalize();
}
