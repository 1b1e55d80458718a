#include "tools/symbols/locate.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/macros.h"
#include "lib/base/text.h"
#include "tools/io/input.h"

#define SYSTEM_DEBUG_DIRECTORY "/usr/lib/debug"

enum {
    LONGEST_BUILD_ID_BYTES = 64,
    MOST_PATH_PARTS = 32,
};

const char *cmt_locate_hex(const void *bytes, size_t size, struct cmt_arena *arena)
{
    char text[2 * LONGEST_BUILD_ID_BYTES + 1] = "";

    for (size_t i = 0; i < CMT_MIN(size, LONGEST_BUILD_ID_BYTES); i++)
        snprintf(text + 2 * i, 3, "%02x", ((const unsigned char *)bytes)[i]);
    return cmt_arena_string(arena, text);
}

Elf_Scn *cmt_locate_section(Elf *elf, const char *name)
{
    size_t names;
    GElf_Shdr header;

    if (!elf || elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *own_name = gelf_getshdr(section, &header) && header.sh_type != SHT_NOBITS
                                   ? elf_strptr(elf, names, header.sh_name)
                                   : NULL;

        if (own_name && strcmp(own_name, name) == 0)
            return section;
    }
    return NULL;
}

bool cmt_locate_has_dwarf(Elf *elf)
{
    return cmt_locate_section(elf, ".debug_info") || cmt_locate_section(elf, ".zdebug_info");
}

/* Mapped, so that a huge library costs only the pages that are looked at. */
static Elf *open_elf(const char *path)
{
    int descriptor = cmt_input_open_regular(path);

    if (descriptor < 0)
        return NULL;

    Elf *elf = elf_begin(descriptor, ELF_C_READ_MMAP, NULL);

    if (elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDDONE) != 0) {
        elf_end(elf);
        elf = NULL;
    }
    close(descriptor);
    return elf;
}

static __attribute__((format(printf, 3, 4))) Elf *
try_path(struct cmt_search *search, bool needs_dwarf, const char *format, ...)
{
    const char *path = CMT_ARENA_FORMAT(search->arena, format);
    Elf *elf = open_elf(path);

    if (!elf)
        return NULL;

    const void *bytes = NULL;
    ssize_t size = dwelf_elf_gnu_build_id(elf, &bytes);
    const char *build_id = cmt_locate_hex(bytes, size > 0 ? (size_t)size : 0, search->arena);
    bool matches = strcmp(build_id, search->build_id) == 0;

    search->saw_other_build |= !matches;
    if (matches &&
        (!needs_dwarf || cmt_locate_section(elf, ".debug_str") || cmt_locate_has_dwarf(elf))) {
        search->found = path;
        return elf;
    }
    elf_end(elf);
    return NULL;
}

static bool has_build_id(const struct cmt_search *search)
{
    size_t length = strspn(search->build_id, "0123456789abcdef");

    return length > 2 && length % 2 == 0 && !search->build_id[length];
}

/* A tree may have been copied from any of its levels, so each tail of the old path is tried. */
static Elf *try_tails(struct cmt_search *search, bool needs_dwarf, const char *directory,
                      const char *suffix)
{
    const char *tail = search->path;
    Elf *elf = NULL;

    for (size_t tries = 0; !elf && tail && tries < MOST_PATH_PARTS; tries++) {
        tail += strspn(tail, "/");
        elf = try_path(search, needs_dwarf, "%s/%s%s", directory, tail, suffix);
        tail = strchr(tail, '/');
    }
    return elf;
}

Elf *cmt_locate_binary(struct cmt_search *search)
{
    const char *rest = has_build_id(search) ? search->options->search_path : NULL;
    Elf *elf = try_path(search, false, "%s", search->path);

    for (const char *directory;
         !elf && (directory = cmt_text_next_item(search->arena, &rest, ":"));)
        elf = try_tails(search, false, directory, "");
    return elf;
}

static Elf *try_debug_directory(struct cmt_search *search, const char *directory, const char *link)
{
    const char *id = search->build_id;
    Elf *elf = try_path(search, true, "%s/.build-id/%.2s/%s.debug", directory, id, id + 2);

    if (!elf)
        elf = try_tails(search, true, directory, ".debug");
    if (!elf)
        elf = try_tails(search, true, directory, "");
    return elf || !link ? elf : try_path(search, true, "%s/%s", directory, link);
}

/* Where gdb looks for the file that a binary names. */
static Elf *try_link(struct cmt_search *search, const char *binary, const char *link)
{
    int length = (int)(cmt_text_basename(binary) - binary);
    Elf *elf = try_path(search, true, "%.*s%s", length, binary, link);

    if (!elf)
        elf = try_path(search, true, "%.*s.debug/%s", length, binary, link);
    return elf ? elf
               : try_path(search, true, SYSTEM_DEBUG_DIRECTORY "%.*s%s", length, binary, link);
}

Elf *cmt_locate_debug_file(struct cmt_search *search, Elf *binary)
{
    if (!has_build_id(search))
        return NULL;

    GElf_Word checksum;
    const char *link = binary ? dwelf_elf_gnu_debuglink(binary, &checksum) : NULL;
    const char *rest = search->options->search_path;
    Elf *elf = link ? try_link(search, search->found, link) : NULL;

    for (const char *directory;
         !elf && (directory = cmt_text_next_item(search->arena, &rest, ":"));)
        elf = try_debug_directory(search, directory, link);
    if (!elf)
        elf = try_debug_directory(search, SYSTEM_DEBUG_DIRECTORY, NULL);
    if (!elf && search->options->debuginfod)
        elf = try_path(search, true, "%s",
                       cmt_debuginfod_fetch(search->build_id, search->path, search->arena));
    return elf;
}
