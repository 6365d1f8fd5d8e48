#!/bin/sh
# usage: ssh.sh [OPTION...] second COMMAND...
# Stands for ssh within two_hosts.sh: the command starts elsewhere, with the environment of a new login.
set -eu
while [ "$1" != second ]; do shift; done
shift
exec nsenter --target "$SECOND_HOST" --net --uts --mount --wd="$TMPDIR" \
    env -i PATH="$PATH" HOME="$TMPDIR" TMPDIR="$TMPDIR" LD_LIBRARY_PATH="${LD_LIBRARY_PATH:-}" sh -c "$*"
