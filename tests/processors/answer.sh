#!/bin/sh
# Trains a small tagger, and writes its answers and those of the models in models/ to a folder. It runs in the
# folder that `./run emulate` prepares, also under BusyBox.
# Usage: answer.sh OUT_FOLDER PLAIT...
set -eu
out=$1
shift

mkdir -p "$out/answers"
"$@" train --train train.yml --config recipe.toml --out "$out/trained"

# The first run is this machine's own, and gives its models to the others.
if [ ! -d models/float32 ]; then
  cp -r "$out/trained" models/float32
  for type in float16 int8; do
    "$@" quantize models/float32 --to $type --out models/$type
  done
  "$@" quantize models/encoder --out models/encoder-int8
fi

for model in "$out/trained" models/*; do
  "$@" predict "$model" questions.txt --json --probabilities >"$out/answers/${model##*/}.jsonl"
done
