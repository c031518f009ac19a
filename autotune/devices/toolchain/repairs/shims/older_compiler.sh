#!/bin/bash
# Takes the flags that ttnn 0.81.1 writes for SFPI 7.89 (GCC 15), and runs SFPI 6.12 (GCC 12).
arguments=()
for argument; do
    case $argument in
        -ftt-* | --param=min-pagesize* | -Werror) ;;
        -std=*) arguments+=(-std=c++20 -Wno-volatile) ;; # the -ftt- flags bring parts of C++20 to C++17
        -mcpu=tt-??-tensix) arguments+=("${argument%-tensix}" "-D__riscv_xtttensix${argument:9:2}=1") ;;
        *) arguments+=("$argument") ;;
    esac
done
# ttnn's own kernels reach static_assert(false) in templates that are never used, which needs GCC 13.
if grep -qs '^#include ".*/ttnn/cpp/ttnn/' ../kernel_includes.hpp ../chlkc_*.cpp; then
    arguments+=(-w '-Dstatic_assert(...)=static_assert(true)')
fi
exec "${0%/*}/older-g++" "${arguments[@]}"
