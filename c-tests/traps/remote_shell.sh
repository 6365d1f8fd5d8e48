#!/bin/sh
# usage: remote_shell.sh HOST COMMAND...
# Runs the command here, but without the variables that ssh would have left behind.
shift
touch remote-shell-ran
for name in LD_PRELOAD $(env | sed -n 's/^\(MPITRACE_[A-Z_]*\)=.*/\1/p'); do unset "$name"; done
exec sh -c "$*"
