/* A user who may not sample the kernel. Of 600 ms outside MPI, half are in `light` and half in the
 * system calls of `input`. MPI spends further time in the kernel, on page faults. */
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "case.h"
#include "work.h"

enum { BYTES = 8 << 20 };
static char source[BYTES];

OUT_OF_LINE void light(void) { WORK(5); }

OUT_OF_LINE void input(int file) {
    for (double end = cpu_ms() + 10; cpu_ms() < end;) EXPECT(read(file, source, BYTES / 8) > 0);
}

int main(void) {
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct none[2] = {{0, 0, 0}, {0, 0, 0}};
    EXPECT(syscall(SYS_capset, &header, none) == 0);
    int zeros = open("/dev/zero", O_RDONLY);
    memset(source, 1, BYTES);
    begin();
    for (int step = 0; step < 30; step++) {
        char *fresh = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        madvise(fresh, BYTES, MADV_NOHUGEPAGE);
        MPI_Sendrecv(source, BYTES, MPI_BYTE, 0, 0, fresh, BYTES, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
        light();
        munmap(fresh, BYTES);
        input(zeros);
        light();
    }
    return MPI_Finalize();
}
