/* Prints which newer functions seem to exist, as a program that adapts to its MPI would find out. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>

int MPI_Init(int *, char ***), MPI_Finalize(void);
__attribute__((weak)) int MPI_Send_c(void), MPI_Isendrecv(void), MPI_Session_init(void), MPI_Buffer_flush(void);

#define SHOW(name) printf(#name " %d %d\n", name != NULL, dlsym(RTLD_DEFAULT, #name) != NULL)

static void show(void) {
    SHOW(MPI_Send_c);
    SHOW(MPI_Isendrecv);
    SHOW(MPI_Session_init);
    SHOW(MPI_Buffer_flush);
}

int main(void) {
    show();
    MPI_Init(NULL, NULL);
    show();
    return MPI_Finalize();
}
