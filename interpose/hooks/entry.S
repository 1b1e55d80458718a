/*
 * The two things that C cannot say: a dlsym that leaves its caller's return address in place, and
 * trampolines that pass on any arguments untouched. See loader.c and routes.h.
 */
#include "interpose/hooks/routes.h"

	.text
	.globl	dlsym
	.type	dlsym, %function
	.globl	cmt_trampolines
	.hidden	cmt_trampolines
	.type	cmt_trampolines, %function

#if defined(__x86_64__)

	.balign	16
dlsym:
	.cfi_startproc
	endbr64
	mov	(%rsp), %rdx
	sub	$24, %rsp
	.cfi_adjust_cfa_offset 24
	mov	%rdi, (%rsp)
	mov	%rsi, 8(%rsp)
	call	cmt_loader_look_up	/* the answer in rax, or where to jump in rdx */
	mov	(%rsp), %rdi
	mov	8(%rsp), %rsi
	add	$24, %rsp
	.cfi_adjust_cfa_offset -24
	test	%rdx, %rdx
	jz	1f
	jmp	*%rdx
1:	ret
	.cfi_endproc
	.size	dlsym, . - dlsym

	.balign	CMT_TRAMPOLINE_BYTES
cmt_trampolines:
	.cfi_startproc
	.set	index, 0
	.rept	CMT_ROUTE_COUNT
	endbr64
	lea	cmt_routes + 16 * index(%rip), %r11
	jmp	2f
	.balign	CMT_TRAMPOLINE_BYTES
	.set	index, index + 1
	.endr
2:	mov	cmt_route_taken@gottpoff(%rip), %r10
	mov	%r11, %fs:(%r10)
	jmp	*(%r11)
	.cfi_endproc

#elif defined(__aarch64__)

	.balign	16
dlsym:
	.cfi_startproc
	hint	#34			/* bti c */
	stp	x29, x30, [sp, #-32]!
	.cfi_def_cfa_offset 32
	.cfi_offset x29, -32
	.cfi_offset x30, -24
	mov	x29, sp
	stp	x0, x1, [sp, #16]
	mov	x2, x30
	bl	cmt_loader_look_up	/* the answer in x0, or where to jump in x1 */
	mov	x16, x1
	cbz	x16, 1f
	ldp	x0, x1, [sp, #16]
1:	ldp	x29, x30, [sp], #32
	.cfi_restore x29
	.cfi_restore x30
	.cfi_def_cfa_offset 0
	cbz	x16, 2f
	br	x16
2:	ret
	.cfi_endproc
	.size	dlsym, . - dlsym

	.balign	CMT_TRAMPOLINE_BYTES
cmt_trampolines:
	.cfi_startproc
	.set	index, 0
	.rept	CMT_ROUTE_COUNT
	hint	#34
	mov	x17, #(16 * index)
	b	3f
	.balign	CMT_TRAMPOLINE_BYTES
	.set	index, index + 1
	.endr
3:	adrp	x16, cmt_routes
	add	x16, x16, :lo12:cmt_routes
	add	x16, x16, x17
	mrs	x9, tpidr_el0
	adrp	x17, :gottprel:cmt_route_taken
	ldr	x17, [x17, #:gottprel_lo12:cmt_route_taken]
	str	x16, [x9, x17]
	ldr	x16, [x16]
	br	x16
	.cfi_endproc

#else
#error "cumemtrace runs on x86-64 and aarch64"
#endif

	.size	cmt_trampolines, . - cmt_trampolines
	.section .note.GNU-stack, "", %progbits
