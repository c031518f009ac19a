#!/bin/sh
# Stands in for the kernel compiler on the mock device, whose verdicts and buffer sizes do not depend on kernel code.
if [ "$1" = --version ]; then
    echo "placeholder compiler"
    exit
fi
for argument; do
    case $previous in
        -o) output=$argument ;;
        -MF) dependencies=$argument ;;
    esac
    previous=$argument
done
[ -z "$dependencies" ] || echo "$output:" >"$dependencies"
exec cp "${0%/*}/placeholder.elf" "$output"
