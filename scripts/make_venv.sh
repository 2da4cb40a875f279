#!/bin/sh
# Makes a virtual environment with the Python that is named, or else the first on PATH that vhsite can use.
# Usage: make_venv.sh FOLDER [PYTHON]
set -eu
folder=$1

suits() {
    # The OCR's runtime has no wheel for Python 3.14 on an Intel Mac.
    "$1" -c 'import platform, sys
intel_mac = (sys.platform, platform.machine()) == ("darwin", "x86_64")
sys.exit(sys.version_info < (3, 11) or (intel_mac and sys.version_info >= (3, 14)))' 2>/dev/null
}

for python in ${2:-python3 python3.14 python3.13 python3.12 python3.11} ""; do
    if [ -z "$python" ]; then
        echo "vhsite needs Python 3.11 or later (at most 3.13 on an Intel Mac)." >&2
        echo "Install one, as with \`brew install python@3.13\`, or name one: make PYTHON=/path/to/python" >&2
        exit 1
    fi
    if suits "$python"; then break; fi
done

# Debian and Ubuntu ship Python without the part that makes environments.
if ! "$python" -c 'import ensurepip' 2>/dev/null && command -v apt-get >/dev/null; then
    "$(dirname "$0")/apt_install.sh" python3-venv
fi
"$python" -m venv "$folder" || { rm -f "$folder/bin/python"; exit 1; }
