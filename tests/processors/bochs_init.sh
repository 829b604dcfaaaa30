#!/bin/busybox sh
# shellcheck shell=sh
# The only process that Linux starts in Bochs. The first serial port is its console, and the second takes the answers.

/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
mount -t proc proc /proc
mount -t sysfs sys /sys
cd /work || exit

# shellcheck source=/dev/null
. ./settings
if bin/plait_tests && sh answer.sh out bin/plait; then
  { stty raw 115200 && tar -cz -C out answers; } <>/dev/ttyS1 >&0
fi
# Waits until the console has sent all.
stty sane
reboot -f
