/* The page's files, each as a C string. html.mk joins the scripts and the styles. */

.macro asset name, file
    .globl \name
    .hidden \name
    .type \name, %object
\name:
    .incbin "\file"
    .byte 0
    .size \name, . - \name
.endm

    .section .rodata
    asset cmt_html_template, "tools/html/page.html"
    asset cmt_html_script, PAGE_SCRIPT
    asset cmt_html_style, PAGE_STYLE

    .section .note.GNU-stack, "", %progbits
