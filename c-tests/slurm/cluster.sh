#!/bin/bash
# usage: cluster.sh TARBALL APPTAINER [PROGRAM...]
# Runs a Slurm cluster of the nodes n1, n2 and n3, for the users ann and bob, and prints `ready`. It takes root.
# The tarball is installed in /opt, and each program is put into both homes. APPTAINER is its install prefix.
#
# Everything lives in namespaces that end with this process, and nothing outside them is in reach or is changed.
# Each node has its own network, name, processes, /tmp and /dev/shm. The homes and /srv are shared, on a file
# system that the tracer keeps its rings off, as it does with a network's.
set -euo pipefail
PATH=/usr/sbin:/usr/bin:/sbin:/bin
nodes=(n1 n2 n3)
users=(ann bob)
# If the test that started the cluster hangs, the cluster still ends.
lifetime=1800

become() {
    hostname "$1"
    mount -t sysfs sysfs /sys
    mount -t tmpfs tmpfs /dev/shm
    mount -t tmpfs tmpfs /tmp
    ip link set lo up
    # Apptainer works only at the path where it was installed.
    mkdir -p "$apptainer"
    mount --bind /run/cluster/apptainer "$apptainer"
}

# replace FILE: gives a file of the host other contents, from standard input, within the cluster.
replace() {
    cat >"/run/${1##*/}"
    mount --bind "/run/${1##*/}" "$1"
}

add_users() {
    local id=61000 user
    cp /etc/passwd /etc/group /run/cluster
    for user in "${users[@]}"; do
        id=$((id + 1))
        echo "$user:*:$id:$id::/home/$user:/bin/bash" >>/run/cluster/passwd
        echo "$user:*:$id:" >>/run/cluster/group
        cp -r /run/cluster/programs "/home/$user"
        cat >"/home/$user/.bash_profile" <<-'END'
			. /usr/share/modules/init/bash
			module purge
			module use /opt/mpitrace-*/share/modulefiles
			export SCRATCH=$HOME/scratch
		END
        echo "PATH=\$PATH:${apptainer@Q}/bin" >>"/home/$user/.bash_profile"
        chown -R "$id:$id" "/home/$user"
    done
    replace /etc/passwd </run/cluster/passwd
    replace /etc/group </run/cluster/group
}

configure() {
    printf '%s\n' '127.0.0.1 localhost' '10.0.0.100 head' '10.0.0.1 n1' '10.0.0.2 n2' '10.0.0.3 n3' | replace /etc/hosts
    printf '%s\n' 'pml = ob1' 'btl = self,vader,tcp' 'btl_tcp_if_include = cable' 'oob_tcp_if_include = cable' \
        'mpi_yield_when_idle = 1' 'hwloc_base_binding_policy = none' | replace /etc/openmpi/openmpi-mca-params.conf
    # The cluster has no cgroups. With this plugin, slurmd does not look for systemd.
    echo CgroupPlugin=cgroup/v1 >/etc/slurm/cgroup.conf
    cat >/etc/slurm/slurm.conf <<-END
		ClusterName=test
		SlurmctldHost=head
		SlurmUser=root
		StateSaveLocation=/run/cluster/state
		SlurmdSpoolDir=/run/cluster/spool-%n
		SlurmdPidFile=/run/cluster/%n.pid
		SlurmctldLogFile=/run/cluster/head.log
		SlurmdLogFile=/run/cluster/%n.log
		AuthInfo=cred_expire=10
		MailProg=/bin/true
		MpiDefault=pmix
		ProctrackType=proctrack/linuxproc
		TaskPlugin=task/affinity
		SelectType=select/linear
		SchedulerParameters=batch_sched_delay=0,sched_interval=1
		ReturnToService=2
		KillWait=5
		NodeName=n[1-3] $(slurmd -C | sed -n 's/^NodeName=[^ ]* \(.*\) RealMemory.*/\1/p')
		PartitionName=all Nodes=ALL Default=YES
	END
}

start_node() {
    local node=$1 unshared
    mkfifo "/run/cluster/$node.up"
    unshare --net --uts --mount --ipc --pid --fork --mount-proc /run/cluster/cluster.sh --as-node "$node" &
    unshared=$!
    read -r _ <"/run/cluster/$node.up"
    ip link add "$node" type veth peer name cable netns $unshared
    ip link set "$node" master cable up
    nsenter --target $unshared --net ip address add "10.0.0.${node#n}/24" dev cable
    nsenter --target $unshared --net ip link set cable up
}

case $1 in
    --as-node)
        become "$2"
        echo >"/run/cluster/$2.up"
        until ip link show cable 2>/dev/null | grep -q 'state UP'; do sleep 0.05; done
        # The shell stays, as the process that reaps the node's orphans.
        slurmd -D -N "$2" 2>/dev/null
        exit
        ;;
    --as-head) shift ;;
    *) exec setpriv --pdeathsig KILL unshare --net --uts --mount --ipc --pid --kill-child --mount-proc "$0" --as-head "$@" ;;
esac

# The mounts below may hide the files that were given.
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -p /run/cluster/{programs,apptainer} /run/munge
cp "$0" /run/cluster/cluster.sh
cp "$1" /run/cluster/tarball
export apptainer=$2
mount --bind -o ro "$apptainer" /run/cluster/apptainer
[ $# = 2 ] || cp "${@:3}" /run/cluster/programs
cd /
for folder in /opt /root /etc/slurm; do mount -t tmpfs -o mode=755 tmpfs $folder; done
for folder in /home /srv; do mount -t ramfs -o mode=755 ramfs $folder; done
become head
tar -xf /run/cluster/tarball -C /opt
add_users
configure

ip link add cable type bridge
ip address add 10.0.0.100/24 dev cable
ip link set cable up
mungekey --create --keyfile /run/cluster/munge.key
munged --force --key-file /run/cluster/munge.key --log-file /run/cluster/munge.log --seed-file /run/cluster/munge.seed
slurmctld
for node in "${nodes[@]}"; do start_node "$node"; done
until [ "$(sinfo --noheader --states idle --responding --format %D)" = ${#nodes[@]} ]; do sleep 0.2; done
echo ready
sleep $lifetime
