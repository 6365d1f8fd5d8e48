/* Each rank writes 5 ints, and later reads 5 ints, in each of MPI-IO's ways. One more read meets the end. */
#include "case.h"

static int data[5];
static MPI_File file;
static MPI_Request request;

#define ITEMS data, 5, MPI_INT
#define NONE MPI_STATUS_IGNORE
#define AWAITED(call) (call, MPI_Wait(&request, NONE))

#define EVERY_WAY(verb)                                              \
    MPI_File_seek(file, own, MPI_SEEK_SET);                          \
    MPI_File_seek_shared(file, 0, MPI_SEEK_SET);                     \
    MPI_File_##verb(file, ITEMS, NONE);                              \
    MPI_File_##verb##_all(file, ITEMS, NONE);                        \
    MPI_File_##verb##_at(file, own, ITEMS, NONE);                    \
    MPI_File_##verb##_at_all(file, own, ITEMS, NONE);                \
    MPI_File_##verb##_shared(file, ITEMS, NONE);                     \
    MPI_File_##verb##_ordered(file, ITEMS, NONE);                    \
    AWAITED(MPI_File_i##verb(file, ITEMS, &request));                \
    AWAITED(MPI_File_i##verb##_all(file, ITEMS, &request));          \
    AWAITED(MPI_File_i##verb##_at(file, own, ITEMS, &request));      \
    AWAITED(MPI_File_i##verb##_at_all(file, own, ITEMS, &request));  \
    AWAITED(MPI_File_i##verb##_shared(file, ITEMS, &request));       \
    MPI_File_##verb##_all_begin(file, ITEMS);                        \
    MPI_File_##verb##_all_end(file, data, NONE);                     \
    MPI_File_##verb##_at_all_begin(file, own, ITEMS);                \
    MPI_File_##verb##_at_all_end(file, data, NONE);                  \
    MPI_File_##verb##_ordered_begin(file, ITEMS);                    \
    MPI_File_##verb##_ordered_end(file, data, NONE)

int main(void) {
    begin();
    MPI_Offset own = 100 * (rank + 1);
    EXPECT(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_size(file, 4000);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_Datatype item, layout; /* ROMIO makes calls of its own for this one, which is not recorded. */
    MPI_File_get_view(file, &(MPI_Offset){0}, &item, &layout, (char[MPI_MAX_DATAREP_STRING]){0});
    EVERY_WAY(write);
    MPI_File_sync(file);
    EVERY_WAY(read);
    MPI_File_read_at(file, 998, ITEMS, NONE);
    MPI_File_close(&file);
    if (rank == 0) MPI_File_delete("data", MPI_INFO_NULL);
    return MPI_Finalize();
}
