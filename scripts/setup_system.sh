#!/bin/sh
# Installs the system packages that are missing, and does nothing when none is.
# Usage: setup_system.sh [PYTHON [demo|robot|test]]. Each of the three includes those before it.
set -eu

python=${1:-python3}
purpose=${2:-demo}
PATH=$PATH:/usr/sbin:/sbin

has_program() { command -v "$1" >/dev/null; }
has_library() { ldconfig -p | grep -qF "$1"; }
python_runs() { "$python" -c "$1" 2>/dev/null; }

# Mesa renders on the CPU with a driver from a package of its own. A GPU's driver serves as well.
has_renderer() {
    for driver in /usr/lib/*/dri/swrast_dri.so /usr/lib*/dri/swrast_dri.so; do
        [ -e "$driver" ] && has_library libEGL_mesa.so.0 && return 0
    done
    has_library libEGL_nvidia.so.0
}

has_pulse_plugin() {
    for folder in /usr/lib/*/alsa-lib /usr/lib*/alsa-lib; do
        [ -e "$folder/libasound_module_pcm_pulse.so" ] && return 0
    done
    return 1
}

# Debian splits headers and venv off each Python, under names such as python3.12-dev.
version=$("$python" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null || echo 3)

missing=
has_program gcc || missing="$missing gcc"
has_program g++ || missing="$missing g++"
has_program make || missing="$missing make"
has_program ip || missing="$missing iproute2"
python_runs 'import ensurepip' || missing="$missing python$version-venv"
python_runs 'import os, sysconfig; os.stat(sysconfig.get_path("include") + "/Python.h")' ||
    missing="$missing python$version-dev"
has_library libEGL.so.1 || missing="$missing libegl1"
has_library libGL.so.1 || missing="$missing libgl1"
has_library libOpenGL.so.0 || missing="$missing libopengl0"
has_renderer || missing="$missing libegl-mesa0 libgl1-mesa-dri"
if [ "$purpose" != demo ]; then
    has_library libportaudio.so.2 || missing="$missing libportaudio2"
fi
if [ "$purpose" = test ]; then # a sound server that the tests can kill, and ALSA's way to it
    has_program pulseaudio || missing="$missing pulseaudio"
    has_pulse_plugin || missing="$missing libasound2-plugins"
    # A browser for the VR page, and the means to fetch its emulated headset.
    has_program chromium || missing="$missing chromium"
    has_program npm || missing="$missing npm"
fi
[ -n "$missing" ] || exit 0

if ! has_program apt-get; then
    echo "There is no apt-get here. Install your system's equivalents of:$missing" >&2
    exit 1
fi
sudo=
if [ "$(id -u)" -ne 0 ]; then
    if ! has_program sudo; then
        echo "There is no sudo here. As root, run: apt-get install$missing" >&2
        exit 1
    fi
    sudo=sudo
fi

echo "Installing system packages:$missing"
# One unreachable third-party source fails the update, yet the install may not need it.
$sudo apt-get update -qq || true
# shellcheck disable=SC2086
$sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
