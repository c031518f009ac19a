#!/bin/sh
# CMake's compiler launcher. A host that waits on the simulator gains nothing from optimisation, and builds far sooner.
exec "$@" -O0
