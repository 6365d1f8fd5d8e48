/* Each rank sends 4 bytes three times. In between, children exit, run a shell, and crash. */
#include "case.h"

#include <signal.h>
#include <sys/wait.h>

int main(void) {
    int value = 0, status;
    begin();
    for (int child = 0; child < 3; child++) {
        pid_t pid = fork();
        if (pid == 0) {
            if (child == 0) exit(0); /* This runs the parent's exit handlers. */
            if (child == 1) execl("/bin/sh", "sh", "-c", "exit 0", (char *)NULL);
            raise(SIGKILL);
        }
        EXPECT(waitpid(pid, &status, 0) == pid && (child == 2 || status == 0));
        MPI_Sendrecv_replace(&value, 1, MPI_INT, next, 0, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
    return MPI_Finalize();
}
