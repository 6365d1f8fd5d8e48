/* Needs no library at all, so that it can be linked statically. */
int main(void) { return 0; }
