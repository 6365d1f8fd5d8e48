# shellcheck shell=bash
# The set-up that the scripts share. Source it; it moves to the project's root, and answers --help.
# Every function returns at once where there is nothing to do, and installs under target/ where it can.

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")

say() { printf '\n==> %s\n' "$*" >&2; }
fail() { printf '%s: %s\n' "$0" "$*" >&2; exit 2; }
have() { command -v "$1" >/dev/null; }

# Prints the comment that opens the calling script.
usage() { sed -n '/^# shellcheck/d; 2,/^[^#]/s/^# \?//p' "scripts/$(basename "$0")"; }
case ${1:-} in -h | --help) usage; exit ;; esac

apt_get() {
    local as_root=()
    [ "$(id -u)" = 0 ] || as_root=(sudo)
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" >&2
}

can_install() { have apt-get && { [ "$(id -u)" = 0 ] || { have sudo && sudo true; }; }; }

# need_packages NAME...
need_packages() {
    if ! have dpkg-query; then
        say "This is not Debian or Ubuntu. Going on; you need your system's equivalents of: $*"
        return
    fi
    local name missing=()
    for name; do
        dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null | grep -qx installed || missing+=("$name")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    can_install || fail "packages are missing, and installing them takes root. Ask for: apt-get install ${missing[*]}"
    say "Installing ${missing[*]}"
    apt_get update || say "Some package lists could not be refreshed; trying with those at hand"
    apt_get install -y --no-install-recommends "${missing[@]}"
}

need_test_packages() {
    local names
    mapfile -t names < <(sed 's/#.*//' scripts/packages.txt | grep -o '[^[:space:]]\+')
    need_packages "${names[@]}"
}

rust_is_new_enough() {
    printf '%s\n' "$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)" "${1:-0}" | sort -VC
}

has_rust() { have cargo && rust_is_new_enough "$(rustc --version 2>/dev/null | cut -d ' ' -f 2)"; }

# The user's Rust if it is new enough, else Debian's recent one, else rustup's in target/rust.
need_rust() {
    have cc || need_packages build-essential
    has_rust && return
    PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
    has_rust && return
    if [ ! -d "$target/rust" ] && ! have rustc && can_install && apt_get update &&
        rust_is_new_enough "$(apt-cache policy rustc-web | sed -n 's/ *Candidate: \([0-9.]*\).*/\1/p')"; then
        need_packages ca-certificates rustc-web cargo-web rustfmt-web rust-web-clippy
        return
    fi
    export RUSTUP_HOME=$target/rust/rustup PATH=$target/rust/bin:$PATH
    has_rust && return
    have curl || need_packages ca-certificates curl
    say "Installing Rust into $target/rust"
    curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs |
        CARGO_HOME=$target/rust sh -s -- -y -q --no-modify-path --profile minimal -c clippy,rustfmt ||
        fail "could not install Rust. Get a current one as https://rustup.rs says, and try again"
}

# need_build [ARGUMENT OF CARGO BUILD]...: builds the release, unless MPITRACE_BUILD names a finished build.
# shellcheck disable=SC2120
need_build() {
    if [ -z "${MPITRACE_BUILD:-}" ]; then
        need_rust
        cargo build --locked --release "$@"
    fi
    MPITRACE_BUILD=$(realpath "${MPITRACE_BUILD:-$target/release}")
    export MPITRACE_BUILD
}

# need_venv FOLDER PIP_ARGUMENT...: installs again when the arguments or a file among them change.
need_venv() {
    local folder=$1 wanted
    shift
    wanted=$({ echo "$folder $*"; cat -- "$@" 2>/dev/null || true; } | cksum)
    [ "$(cat "$folder/installed" 2>/dev/null)" != "$wanted" ] || return 0
    say "Installing Python packages into $folder"
    python3 -m venv --clear "$folder"
    "$folder/bin/pip" install -q --disable-pip-version-check "$@"
    echo "$wanted" >"$folder/installed"
}

need_python() { need_venv "$target/venv" -r scripts/requirements.txt; }

# Sets `hatchling` to the program that makes wheels.
# shellcheck disable=SC2034
need_hatchling() {
    need_venv "$target/package/hatchling" --no-compile hatchling==1.33.0
    hatchling=$target/package/hatchling/bin/hatchling
}

# The linters of the report's scripts, in trace-tools/crates/render/page/node_modules.
need_page_linters() {
    local folder=trace-tools/crates/render/page
    have npm || need_packages npm
    ! cmp -s $folder/package-lock.json $folder/node_modules/installed || return 0
    say "Installing the JavaScript linters into $folder/node_modules"
    (cd $folder && npm ci --ignore-scripts --no-audit --no-fund >&2)
    cp $folder/package-lock.json $folder/node_modules/installed
}

# Debian has the library of Open MPI's Java bindings, and their classes only as source. This compiles those into
# target/java/classes, with package lists of its own. Without them, the test of Java is skipped.
need_java_bindings() {
    local folder=$target/java
    [ ! -e "$folder/classes/mpi/MPI.class" ] && have apt-get && have javac || return 0
    say "Building Open MPI's Java classes in $folder"
    rm -rf "$folder"
    mkdir -p "$folder/lists/partial" "$folder/sources"
    apt-cache madison libopenmpi-dev |
        awk '{ sub("/", " ", $6); print "deb-src", $5, $6 }' | sort -u >"$folder/sources/openmpi.list"
    local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$folder/sources"
        -o "Dir::State::Lists=$folder/lists" -o "Dir::Cache=$folder")
    (cd "$folder" && "${apt[@]}" update && "${apt[@]}" source --download-only openmpi &&
        tar -xf openmpi_*.orig.tar.* --wildcards --strip-components=5 '*/ompi/mpi/java/java/*.java' &&
        javac -nowarn -d classes ./*.java) >&2 || say "Open MPI's Java classes could not be built"
}

# need_conda FOLDER PACKAGE...: from conda-forge.
need_conda() {
    local folder=$1 client
    shift
    [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ] || return 0
    client=$(type -P micromamba mamba conda | head -n 1) || true
    [ -n "$client" ] || fail "conda-forge's $* needs micromamba, mamba or conda on PATH. See https://conda-forge.org/download"
    say "Installing $* into $folder"
    rm -rf "$folder"
    "$client" create -q -y -p "$folder" --override-channels -c conda-forge "$@" >&2
    echo "$*" >"$folder/installed"
}

# Sets `features` to what makes Cargo build trace-tools-mpi, for Debian's Open MPI.
# shellcheck disable=SC2034
use_mpi_feature() {
    features=(--features trace-tools/mpi)
    # libclang alone has no stddef.h, so it borrows the C compiler's.
    BINDGEN_EXTRA_CLANG_ARGS="-idirafter $(cc -print-file-name=include)"
    export BINDGEN_EXTRA_CLANG_ARGS MPICC=mpicc.openmpi
}

# Installs the MPIs that Debian lacks, and names all six in C_TESTS_MPIS.
need_all_mpis() {
    local mpis=$target/mpis
    need_conda "$mpis/openmpi5" 'openmpi=5'
    need_conda "$mpis/mpich5" 'mpich=5'
    export C_TESTS_MPIS=openmpi,mpich,$mpis/openmpi5,$mpis/mpich5,$mpis/mpich5:abi
    if [ "$(uname -m)" = x86_64 ]; then
        need_venv "$mpis/intel" impi-rt impi-devel
        C_TESTS_MPIS+=,$mpis/intel
    fi
}

# need_python_version VERSION: installs that Python with mpi4py into target/pythons/VERSION.
need_python_version() {
    need_conda "$target/pythons/$1" "python=$1" pip
    "$target/pythons/$1/bin/pip" install -q --disable-pip-version-check "$(grep '^mpi4py' scripts/requirements.txt)"
}

# Installs Slurm, of which the tests start a cluster of their own, and Apptainer for its containers.
need_slurm() {
    [ "$(id -u)" = 0 ] || fail "the Slurm cluster has several users, which takes root"
    need_packages slurmctld slurmd slurm-client munge
    need_conda "$target/apptainer" apptainer
}
