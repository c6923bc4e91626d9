# shellcheck shell=bash
# One boot serves every test: Xen, dom0, and a guest of each type as domains 1, 2 and 3.

setup_suite() {
  # shellcheck source=lab.bash
  source "$(dirname "${BASH_SOURCE[0]}")/lab.bash"
  [[ -z $(lab_obstacle) ]] || return 0
  lab down
  lab up
  boot_guest pv pv 2 domid=1
  boot_guest pvh pvh 2 domid=2
  boot_guest hvm hvm 2 domid=3
  # The guests run dom0's kernel. Its snapshot is an ELF file, as a vmlinux would be.
  lab run "cp /proc/kallsyms /boot/kallsyms
           grep -v ']\$' /boot/kallsyms >/boot/System.map
           opcontrol --start; opcontrol --shutdown
           cp $CURRENT/meta/symbols/vmlinux /boot/symbols.elf"
}

teardown_suite() { lab down; }
