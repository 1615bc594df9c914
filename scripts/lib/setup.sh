# shellcheck shell=bash
# What the scripts share: installing what is missing, and configuring a build folder. Sourcing this
# file moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/../.." || exit

readonly llvm_version=22
readonly llvm_root=/usr/lib/llvm-$llvm_version
# Tools that Debian cannot install are kept here, for every checkout.
readonly tool_cache=${XDG_CACHE_HOME:-$HOME/.cache}/ptrail
export PATH=$PATH:$llvm_root/bin

readonly build_packages=(
    cmake ninja-build gcc g++ pkgconf python3 dpkg-dev file
    "lldb-$llvm_version" "liblldb-$llvm_version-dev" "llvm-$llvm_version-dev"
    libipt-dev libzydis-dev libjson-c-dev libelf-dev libdw-dev libzstd-dev zlib1g-dev
    libcmocka-dev valgrind
)
readonly test_packages=(
    "clang-$llvm_version" "libclang-rt-$llvm_version-dev" "llvm-$llvm_version-tools"
    python3-psutil git
)
# Programs that the tests trace or compare with. Any build of them will do.
declare -rA test_programs=(
    [perf]=linux-perf [go]=golang-go [rustc]=rustc [node]=nodejs [java]=default-jdk-headless
)
readonly lint_packages=("clang-format-$llvm_version" "clang-tidy-$llvm_version" git mypy shellcheck)

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        fail "there is no sudo; as root, run: $*"
    fi
}

need_packages() {
    command -v dpkg-query >/dev/null ||
        fail "this is not Debian; docs/installing.md says how to build with plain CMake"
    local installed package missing=()
    installed=$(dpkg-query --show --showformat '${db:Status-Status}:${Package} ' "$@" 2>/dev/null) || :
    for package in "$@"; do
        [[ " $installed" == *" installed:$package "* ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    echo "Installing ${missing[*]}"
    # One unreachable source fails the update, though the others may have all that is needed.
    as_root apt-get update -qq || :
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends --no-remove "${missing[@]}" >/dev/null ||
        fail "could not install ${missing[*]}; docs/installing.md says how to use another LLDB"
}

need_build_packages() { need_packages "${build_packages[@]}"; }
need_lint_packages() { need_packages "${lint_packages[@]}"; }

need_test_packages() {
    local program packages=("${build_packages[@]}" "${test_packages[@]}")
    for program in "${!test_programs[@]}"; do
        command -v "$program" >/dev/null || packages+=("${test_programs[$program]}")
    done
    need_packages "${packages[@]}"
}

# need_tool NAME COMMAND...: unless it has succeeded before, runs COMMAND with one more argument,
# the folder $tool_cache/NAME, for it to fill.
need_tool() {
    local folder=$tool_cache/$1
    [[ -e $folder/.complete ]] && return
    echo "Installing $1 in $tool_cache"
    rm -rf "$folder"
    mkdir -p "$tool_cache"
    "${@:2}" "$folder"
    touch "$folder/.complete"
}

# from_conda_forge PACKAGE... FOLDER
from_conda_forge() {
    command -v micromamba >/dev/null || fail "$1 comes from conda-forge, which needs micromamba"
    micromamba create --quiet --yes --override-channels --channel conda-forge \
        --prefix "${!#}" "${@:1:$#-1}"
}

# configure FOLDER [CMAKE-ARGUMENT...]
configure() {
    local folder=$1 defaults=()
    shift
    [[ -e $folder/CMakeCache.txt ]] || defaults=(-G Ninja "-DLLDB_ROOT=$llvm_root")
    [[ ${CI:-} ]] && defaults+=(-DPTRAIL_WERROR=ON)
    cmake -S . -B "$folder" --log-level=WARNING "${defaults[@]}" "$@" >/dev/null
}
