#!/bin/sh
# usage: two_hosts.sh COMMAND...
# Runs the command on the host `first`, from which ssh.sh reaches the host `second`. Each host has its own
# network, name and /dev/shm. One cable joins them, nothing else is in reach, and both end with the command.
set -eu
PATH=$PATH:/usr/sbin:/sbin

become() {
    hostname "$1"
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /dev/shm
    mount --bind hosts /etc/hosts
    ip link set lo up
}

case $1 in
    --as-second)
        become second
        echo >second-is-up
        exec sleep 600
        ;;
    --as-first) shift ;;
    *) exec unshare --map-root-user --net --uts --mount "$0" --as-first "$@" ;;
esac

printf '127.0.0.1 localhost\n10.0.0.1 first\n10.0.0.2 second\n' >hosts
become first
mkfifo second-is-up
unshare --net --uts --mount "$0" --as-second &
export SECOND_HOST=$!
trap 'kill $SECOND_HOST; rm second-is-up' EXIT
read -r _ <second-is-up

on_second() { nsenter --target $SECOND_HOST --net "$@"; }
ip link add cable type veth peer name cable netns $SECOND_HOST
ip address add 10.0.0.1/24 dev cable
on_second ip address add 10.0.0.2/24 dev cable
ip link set cable up
on_second ip link set cable up
# The kernel takes up to a second to notice, and UCX passes over a link that is not up at both ends.
until ip link show cable | grep -q 'state UP' && on_second ip link show cable | grep -q 'state UP'; do
    sleep 0.05
done
"$@"
