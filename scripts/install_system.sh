#!/bin/sh
# Installs what pip cannot: a Chromium, fonts and, with --sandbox, the programs that confine an agent's Bash.
# Usage: install_system.sh PYTHON [--sandbox]
set -eu
python=$1

has_chromium() {
    "$python" -c 'from vhsite.tasks.image_to_code.browser import environment; environment()' 2>/dev/null
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else command -v sudo >/dev/null && sudo "$@"; fi
}

if command -v apt-get >/dev/null; then
    wanted="fontconfig fonts-liberation fonts-dejavu-core fonts-dejavu-extra"
    wanted="$wanted fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji"
    [ "${2:-}" != --sandbox ] || wanted="$wanted bubblewrap socat"
    # Ubuntu's package is only a pointer to a snap, so there Playwright's own Chromium is used.
    if ! grep -qs '^ID=ubuntu' /etc/os-release && ! has_chromium; then wanted="$wanted chromium"; fi
    missing=""
    for package in $wanted; do
        dpkg-query --show --showformat='${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
            missing="$missing $package"
    done
    if [ -n "$missing" ]; then
        echo "Installing:$missing" >&2
        # shellcheck disable=SC2086
        { as_root apt-get update -qq &&
            as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends $missing; } >/dev/null ||
            echo "They could not be installed. Run: sudo apt-get install$missing" >&2
    fi
fi

if ! has_chromium; then
    [ -n "${VHSITE_CHROMIUM:-}" ] || "$python" -m playwright install --with-deps chromium || true
    # On failure this says why, and gives the one command to run.
    has_chromium || "$python" -m vhsite doctor >/dev/null
fi
