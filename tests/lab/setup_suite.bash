# shellcheck shell=bash
# One boot of Xen and dom0 serves every test.

setup_suite() {
  # shellcheck source=lab.bash
  source "$(dirname "${BASH_SOURCE[0]}")/lab.bash"
  [[ -z $(lab_obstacle) ]] || return 0
  lab down
  lab up
  # The guests run dom0's kernel. Its snapshot is an ELF file, as a vmlinux would be.
  lab run "cp /proc/kallsyms /boot/kallsyms
           grep -v ']\$' /boot/kallsyms >/boot/System.map
           opcontrol --start; opcontrol --shutdown
           cp $CURRENT/meta/symbols/vmlinux /boot/symbols.elf"
}

teardown_suite() { lab down; }
