/* Makes a handle of each kind. With the argument `wrong` it frees none, and with `right` all. */
#include "case.h"

static void add(void *in, void *out, int *count, MPI_Datatype *type) { (void)in, (void)out, (void)count, (void)type; }
static void ignore(MPI_Comm *comm, int *code, ...) { (void)comm, (void)code; }

int main(int argc, char **argv) {
    MPI_Comm comm;
    MPI_Win window;
    MPI_File file;
    MPI_Datatype type;
    MPI_Request request;
    MPI_Group group;
    MPI_Op op;
    MPI_Info info;
    MPI_Errhandler handler;
    int key, *memory, wrong = argc > 1 && !strcmp(argv[1], "wrong");
    begin();
    MPI_Comm_dup(WORLD, &comm); /* @communicator_leak */
    MPI_Win_allocate(4, 4, MPI_INFO_NULL, WORLD, &memory, &window); /* @window_leak */
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file); /* @file_leak */
    MPI_Type_contiguous(2, MPI_INT, &type); /* @datatype_leak */
    MPI_Send_init(&rank, 1, MPI_INT, next, 0, WORLD, &request); /* @persistent_request_leak */
    MPI_Comm_group(WORLD, &group); /* @group_leak */
    MPI_Op_create(add, 1, &op); /* @op_leak */
    MPI_Info_create(&info); /* @info_leak */
    MPI_Comm_create_errhandler(ignore, &handler); /* @errhandler_leak */
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL); /* @keyval_leak */
    if (!wrong) {
        MPI_Comm_free(&comm);
        MPI_Win_free(&window);
        MPI_File_close(&file);
        MPI_Type_free(&type);
        MPI_Request_free(&request);
        MPI_Group_free(&group);
        MPI_Op_free(&op);
        MPI_Info_free(&info);
        MPI_Errhandler_free(&handler);
        MPI_Comm_free_keyval(&key);
    }
    MPI_Finalize();
    return 0;
}
