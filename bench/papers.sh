#!/usr/bin/env bash
# The papers' studies at small scale, on generated crowded scenes and the demo's trunk.
# Usage: bench/papers.sh gpn-ablation|decoders|detector-ensemble OUT [more options of compare]
set -euo pipefail
recipe=$1 out=$2
shift 2
small=(
    --no-pretrained --trunk.name resnet10t --trunk.width 48 --trunk.max_stride 32
    --trunk.options '{channels: [32, 48, 96, 128], stem_width: 16}'
    --optimizer.learning_rate 0.005 --optimizer.trunk_rate 1
    --data.dataset generated
    --data.scenes '{train: 600, val: 100, people: [2, 8], height: [0.35, 0.6], overlap: 0.3}'
    --data.input_size 160 --data.crop_size 96 --data.batch_size 16 --data.curve_images 10
    --data.augmentation '{zoom: [0.85, 1.15], degrees: 10, shift: 0.2}'
)
case $recipe in
gpn-ablation)
    small+=(--minutes 1.3 --models.refiner.budget.minutes 0.7)
    small+=(--models.refiner.model.init_args.size '[64, 64]')
    small+=(--variants.smaller-input.testing.input_size 112)
    ;;
decoders) small+=(--minutes 1.5) ;;
detector-ensemble) small+=(--minutes 0.55 --models.two-stage.model.init_args.size '[64, 64]') ;;
esac
posearena compare "$recipe" --out "$out" "${small[@]}" "$@"
