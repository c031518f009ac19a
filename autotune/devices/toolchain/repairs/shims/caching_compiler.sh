#!/bin/bash
# Opening a device rebuilds the vendor's firmware, which takes longer than a small matmul does. Its sources are pinned,
# so the arguments and the files that they name decide the result, and it is kept. Kernels are always compiled.
compiler=${0%/*}/uncached-g++
store=${0%/*}/../firmware-cache
inputs=() files=(/dev/null) previous= output= dependencies=
for argument; do
    if [[ $previous == -o ]]; then
        output=$argument
    elif [[ $previous == -MF ]]; then
        dependencies=$argument
    elif [[ -f $argument ]]; then
        files+=("$argument")
    else
        inputs+=("${argument//"$TT_METAL_CACHE"/}")
    fi
    previous=$argument
done
place=$output
[[ $place == /* ]] || place=$PWD/$output
case ${place#"$TT_METAL_CACHE"} in
    */kernels/*) exec "$compiler" "$@" ;;
    */firmware/* | */pch/*) ;;
    *) exec "$compiler" "$@" ;;
esac

key=$({ printf '%s\0' "${inputs[@]}" && cat "${files[@]}"; } | sha256sum)
kept=$store/${key%% *}
if [[ -f $kept ]]; then
    [[ -z $dependencies ]] || echo "$output:" >"$dependencies"
    exec cp "$kept" "$output"
fi
"$compiler" "$@" || exit
{ mkdir -p "$store" && cp "$output" "$kept.$$" && mv "$kept.$$" "$kept"; } 2>/dev/null || rm -f "$kept.$$"
