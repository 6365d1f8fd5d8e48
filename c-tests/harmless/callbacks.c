/* MPI calls back, and each callback sends oneself a number of bytes of its own, in a tail call if it can. */
#include "case.h"

static char data[64];

static int send_bytes(int count) {
    return MPI_Sendrecv_replace(data, count, MPI_CHAR, rank, 0, rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static int copy(MPI_Comm comm, int key, void *state, void *value, void *copied, int *keep) {
    (void)comm, (void)key;
    EXPECT(state == data);
    *(void **)copied = value;
    *keep = 1;
    return send_bytes(1);
}

static int forget(MPI_Comm comm, int key, void *value, void *state) {
    (void)key;
    EXPECT(value == &rank && state == data);
    return send_bytes(comm == MPI_COMM_SELF ? 32 : 2);
}

static int forget_type(MPI_Datatype type, int key, void *value, void *state) {
    (void)type, (void)key, (void)value, (void)state;
    return send_bytes(8);
}

static void on_error(MPI_Comm *comm, int *code, ...) {
    EXPECT(*comm == WORLD && *code != MPI_SUCCESS);
    send_bytes(16);
}

int main(void) {
    int key, type_key;
    MPI_Comm first, second;
    MPI_Datatype type;
    MPI_Errhandler handler;
    begin();
    MPI_Comm_create_keyval(copy, forget, &key, data);
    MPI_Comm_dup(WORLD, &first);
    MPI_Comm_set_attr(first, key, &rank);
    MPI_Comm_dup(first, &second);     /* 1 byte */
    MPI_Comm_free(&second);           /* 2 */
    MPI_Comm_delete_attr(first, key); /* 2 */
    MPI_Comm_free(&first);

    MPI_Type_create_keyval(MPI_TYPE_NULL_COPY_FN, forget_type, &type_key, NULL);
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_set_attr(type, type_key, NULL);
    MPI_Type_free(&type); /* 8 */

    MPI_Comm_create_errhandler(on_error, &handler);
    MPI_Comm_set_errhandler(WORLD, handler);
    MPI_Send(data, 1, MPI_CHAR, size, 0, WORLD); /* 16 */
    MPI_Errhandler_free(&handler);

    MPI_Comm_set_attr(MPI_COMM_SELF, key, &rank);
    return MPI_Finalize(); /* 32 */
}
