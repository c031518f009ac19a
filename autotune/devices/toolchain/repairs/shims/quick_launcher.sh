#!/bin/sh
# CMake's compiler launcher. A host that waits on the simulator gains nothing from optimisation. Half of the rest of its
# build would go on the logging libraries that the vendor's headers include, of which conda has compiled copies.
exec "$@" -O0 -DSPDLOG_COMPILED_LIB -UFMT_HEADER_ONLY
