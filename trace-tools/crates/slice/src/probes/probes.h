/* What trace-tools writes into a copy of a program. It includes nothing, so that the program's own
 * feature macros still come before the system's headers. */

/* Notes the outcome of a test for convergence, and returns it. */
int mpitrace_outcome(int term, int outcome);
