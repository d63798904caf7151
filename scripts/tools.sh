# Sourced by the other scripts: goes to the repository's root, and fetches tools under target/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

tools=$PWD/target/tools
# Debug, test and release builds then compile each kernel once between them.
export TILEWRIGHT_CACHE=${TILEWRIGHT_CACHE:-$PWD/target/kernel-cache}

# install_once NAME PACKAGE...: pip packages into $tools/NAME, unless that very list is there.
install_once() {
    local dir=$tools/$1
    shift
    [ "$(cat "$dir/installed" 2>/dev/null)" = "$*" ] && return
    echo "installing $* in $dir" >&2
    rm -rf "$dir"
    python3 -m pip install --quiet --disable-pip-version-check --target "$dir" "$@"
    echo "$*" >"$dir/installed"
}

# Puts nvcc on PATH: the machine's own, or else a pinned one.
need_nvcc() {
    local home=${CUDA_HOME:-${CUDA_PATH:-}}
    if [ -n "${NVCC:-}" ]; then
        PATH=$(dirname "$NVCC"):$PATH
    elif [ -x "$home/bin/nvcc" ]; then
        PATH=$home/bin:$PATH
    elif ! command -v nvcc >/dev/null; then
        install_once cuda nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88 \
            "nvidia-cuda-runtime==13.0.*" "nvidia-cuda-cccl==13.0.*" \
            nvidia-cuda-cuobjdump==13.2.86 "nvidia-cuda-nvdisasm==13.2.*"
        PATH=$tools/cuda/nvidia/cu13/bin:$PATH
    fi
}

# The first GPU's compute capability, such as 90. Fails if there is none of 8.0 or later.
gpu_capability() {
    local capability
    capability=$(nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null | sed -n '1s/\.//p')
    [[ $capability =~ ^[0-9]+$ ]] && ((capability >= 80)) && echo "$capability"
}

step() {
    printf '\n== [%d:%02d] %s\n' $((SECONDS / 60)) $((SECONDS % 60)) "$*"
    "$@"
}
