/* A plug-in for late_host.c. Without its hook on sigaction, it would see the tracer's handler. */
#include <signal.h>
#include <stddef.h>

static int sees_default_action(void) {
    struct sigaction action;
    return sigaction(SIGTERM, NULL, &action) == 0 && action.sa_handler == SIG_DFL;
}

extern int (*registered)(void);

__attribute__((constructor)) static void announce(void) { registered = sees_default_action; }
