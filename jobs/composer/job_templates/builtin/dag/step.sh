#!/bin/bash
set -euo pipefail
export PATH  # HTCondor starts a job without one

case $1 in
    prepare) seq 100 > numbers.txt ;;
    count) wc -l < numbers.txt > count.txt ;;
    add) awk '{ sum += $1 } END { print sum }' numbers.txt > sum.txt ;;
    report) echo "The $(<count.txt) numbers add up to $(<sum.txt)." ;;
esac
echo "The step $1 is done."
