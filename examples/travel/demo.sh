#!/usr/bin/env bash
# Usage: demo.sh PLAIT MODEL_FOLDER
set -euo pipefail
plait=$1
model=$2
corpus=$(dirname "${BASH_SOURCE[0]}")

show() {
  printf '\n$ %s\n' "$*"
  "$@"
}

cat <<'TEXT'

This trains a slot tagger on travel requests. They are generated from patterns and model-labelled,
so the scores show that training works, not how it does on real speech.
Ten epochs are enough for them; without --epochs the default recipe trains for longer.
TEXT

show "$plait" train --train "$corpus/train.tsv" --dev "$corpus/dev.tsv" --out "$model" --epochs 10 --overwrite
show "$plait" eval "$model" "$corpus/dev.tsv"
show "$plait" predict "$model" "$corpus/requests.txt"

printf '\nTry your own:\n  echo "trains from oslo to rome tomorrow" | %s predict %s\n' "$plait" "$model"
printf '\nOr try it in a browser. Run this, and open the page at http://127.0.0.1:5005/\n  %s serve %s\n' "$plait" "$model"
