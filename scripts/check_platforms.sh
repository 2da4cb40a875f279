#!/bin/sh
# Checks that the pins resolve to wheels on every Python and platform that the README names.
# Usage: check_platforms.sh UV
set -eu
export MACOSX_DEPLOYMENT_TARGET=14.0

for platform in x86_64-manylinux_2_35 aarch64-manylinux_2_35 aarch64-apple-darwin x86_64-apple-darwin; do
    for python in 3.11.2 3.12 3.13 3.14; do
        [ "$platform $python" != "x86_64-apple-darwin 3.14" ] || continue
        "$1" pip compile --quiet pyproject.toml --extra dev --constraint constraints.txt --only-binary :all: \
            --python-version "$python" --python-platform "$platform" >/dev/null
        echo "ok  $platform  Python $python"
    done
done
