#!/usr/bin/env bash
# A disk of 16 MB at FOLDER, for those who enter this script's mount namespace.
# Needs root and iproute2.
source "$(dirname "$0")/common.sh"
isolate "$@"

mkdir -p "$1"
mount -t tmpfs -o size=16m none "$1"
serve
