#!/bin/sh
# The driver starts this as <repairs>/<stack>/<chip>/run.sh, with its address in NNG_SOCKET_ADDR.
exec >"$AUTOTUNE_SIMULATOR_LOG" 2>&1
echo "pid $$"
here=${0%/*}
cd "$here/../.." && OPENBLAS_NUM_THREADS=1 exec ./python -E -s -u -m adapter "${here##*/}"
