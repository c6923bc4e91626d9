// SPDX-License-Identifier: GPL-2.0-or-later
// The least that Xen will boot: as a 64-bit PV guest, or as a 32-bit PVH one. It spins for ever.

#define NOTE(type, contents)                                                  \
  ".pushsection .note.Xen, \"a\", @note; .balign 4; .long 4, 2f - 1f, " #type \
  "; .asciz \"Xen\"; 1: " contents "; 2: .balign 4; .popsection;"

#ifdef __x86_64__
__asm__(NOTE(3, ".quad 0")             // its base address
        NOTE(5, ".asciz \"xen-3.0\"")  // the interface
        NOTE(8, ".asciz \"generic\"")  // the loader
        ".globl entry; entry: mov $stack + 4096, %rsp; xor %ebp, %ebp; call start");
#else
__asm__(NOTE(18, ".long entry")  // the 32-bit entry
        ".globl entry; entry: mov $stack + 4096, %esp; xor %ebp, %ebp; call start");
#endif

_Alignas(16) char stack[4096];

void spin(void) {
  for (volatile unsigned turns = 0;; ++turns) continue;
}
void work(void) { spin(); }
void start(void) { work(); }
