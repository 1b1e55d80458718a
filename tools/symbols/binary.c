#include "tools/symbols/binary.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <stdlib.h>

#include "lib/base/macros.h"
#include "lib/base/text.h"

enum {
    MOST_SCOPES = 256
};

/*
 * Addresses and what lies there. libdw's own look-ups need .debug_aranges, which clang leaves out,
 * and walk a whole unit for each address.
 */
struct range {
    uint64_t start;
    uint64_t end;
    union {
        const char *symbol;
        struct unit *unit;
        Dwarf_Off function;
    };
};

struct ranges {
    struct range *items;
    size_t count;
};

struct unit {
    Dwarf_Die die;
    struct ranges functions;
    bool indexed;
};

struct cmt_binary {
    struct cmt_arena *arena;
    struct cmt_arena indexes;
    Elf *elf;        /* may be NULL if there is a debug file */
    Elf *debug_elf;  /* NULL if `elf` has the DWARF, or nothing has */
    Elf *shared_elf; /* what dwz moved out of several debug files */
    Dwarf *dwarf;
    Dwarf *shared_dwarf;
    struct ranges symbols;
    struct ranges units;
};

static void add_range(struct cmt_binary *binary, struct ranges *ranges, struct range range)
{
    /* The linker leaves the code that it discarded at address 0. */
    if (range.start && range.start < range.end)
        CMT_ARENA_PUSH(&binary->indexes, ranges->items, ranges->count, range);
}

static void add_ranges_of(struct cmt_binary *binary, struct ranges *ranges, Dwarf_Die *die,
                          struct range range)
{
    Dwarf_Addr base;

    for (ptrdiff_t next = 0; (next = dwarf_ranges(die, next, &base, &range.start, &range.end)) > 0;)
        add_range(binary, ranges, range);
}

static int by_start(const void *a, const void *b)
{
    return CMT_COMPARE(((const struct range *)a)->start, ((const struct range *)b)->start);
}

static void sort_ranges(struct ranges *ranges)
{
    if (ranges->count)
        qsort(ranges->items, ranges->count, sizeof(*ranges->items), by_start);
}

static int by_containment(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct range *range = item;

    return address < range->start ? -1 : address >= range->end;
}

static const struct range *find_range(const struct ranges *ranges, uint64_t address)
{
    if (!ranges->count)
        return NULL;
    return bsearch(&address, ranges->items, ranges->count, sizeof(*ranges->items), by_containment);
}

/* The tracer has read the dynamic symbols already; this table has the static functions too. */
static void index_symbols(struct cmt_binary *binary)
{
    Elf *elf = cmt_locate_section(binary->elf, ".symtab") ? binary->elf : binary->debug_elf;
    Elf_Scn *section = cmt_locate_section(elf, ".symtab");
    Elf_Data *data = section ? elf_getdata(section, NULL) : NULL;
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!data || !gelf_getshdr(section, &header))
        return;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
            add_range(binary, &binary->symbols,
                      (struct range){symbol.st_value, symbol.st_value + symbol.st_size,
                                     .symbol = elf_strptr(elf, header.sh_link, symbol.st_name)});
    sort_ranges(&binary->symbols);
}

static void index_units(struct cmt_binary *binary)
{
    Dwarf_Die die;

    for (Dwarf_CU *cu = NULL;
         dwarf_get_units(binary->dwarf, cu, &cu, NULL, NULL, &die, NULL) == 0;) {
        struct unit *unit = CMT_ARENA_NEW(&binary->indexes, struct unit, 1);

        unit->die = die;
        add_ranges_of(binary, &binary->units, &die, (struct range){.unit = unit});
    }
    sort_ranges(&binary->units);
}

/* Returns false if the DWARF needs a shared file that is missing: libdw would open any at all. */
static bool attach_shared_dwarf(struct cmt_binary *binary, const struct cmt_search *owner)
{
    const char *name;
    const void *id;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(binary->dwarf, &name, &id);

    if (id_size <= 0)
        return id_size == 0;

    int length = name[0] == '/' ? 0 : (int)(cmt_text_basename(owner->found) - owner->found);
    struct cmt_search search = {
        .options = owner->options,
        .arena = owner->arena,
        .path = cmt_arena_printf(owner->arena, "%.*s%s", length, owner->found, name),
        .build_id = cmt_locate_hex(id, (size_t)id_size, owner->arena),
    };

    binary->shared_elf = cmt_locate_binary(&search);
    if (!binary->shared_elf)
        binary->shared_elf = cmt_locate_debug_file(&search, NULL);
    if (binary->shared_elf)
        binary->shared_dwarf = dwarf_begin_elf(binary->shared_elf, DWARF_C_READ, NULL);
    dwarf_setalt(binary->dwarf, binary->shared_dwarf);
    return binary->shared_dwarf;
}

struct cmt_binary *cmt_binary_open(struct cmt_search *search)
{
    struct cmt_binary *binary = CMT_ARENA_NEW(search->arena, struct cmt_binary, 1);

    if (elf_version(EV_CURRENT) == EV_NONE)
        return NULL;
    binary->arena = search->arena;
    binary->elf = cmt_locate_binary(search);
    if (!cmt_locate_has_dwarf(binary->elf))
        binary->debug_elf = cmt_locate_debug_file(search, binary->elf);
    if (!binary->elf && !binary->debug_elf)
        return NULL;
    index_symbols(binary);
    binary->dwarf =
        dwarf_begin_elf(binary->debug_elf ? binary->debug_elf : binary->elf, DWARF_C_READ, NULL);
    if (binary->dwarf && attach_shared_dwarf(binary, search))
        index_units(binary);
    return binary;
}

struct indexing {
    struct cmt_binary *binary;
    struct unit *unit;
};

static int index_function(Dwarf_Die *die, void *context)
{
    struct indexing *indexing = context;

    add_ranges_of(indexing->binary, &indexing->unit->functions, die,
                  (struct range){.function = dwarf_dieoffset(die)});
    return DWARF_CB_OK;
}

static bool find_function(struct cmt_binary *binary, struct unit *unit, uint64_t address,
                          Dwarf_Die *function)
{
    if (!unit->indexed) {
        dwarf_getfuncs(&unit->die, index_function, &(struct indexing){binary, unit}, 0);
        sort_ranges(&unit->functions);
        unit->indexed = true;
    }

    const struct range *range = find_range(&unit->functions, address);

    return range && dwarf_offdie(binary->dwarf, range->function, function);
}

/* Moves to the block or the inlined call directly inside `scope` that holds the address. */
static bool descend(Dwarf_Die *scope, uint64_t address)
{
    Dwarf_Die child;

    for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
        if (dwarf_haspc(&child, address) > 0) {
            *scope = child;
            return true;
        }
    return false;
}

static const char *keep(struct cmt_binary *binary, const char *text)
{
    return text && text[0] ? cmt_arena_string(binary->arena, text) : NULL;
}

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;

    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static Dwarf_Word number_attribute(Dwarf_Die *die, unsigned name, Dwarf_Word fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : fallback;
}

static const char *function_name(Dwarf_Die *die)
{
    const char *name = string_attribute(die, DW_AT_linkage_name);

    return name ? name : string_attribute(die, DW_AT_name);
}

static void set_source(struct cmt_binary *binary, struct unit *unit, const char *file,
                       uint64_t line, struct cmt_place *place)
{
    const char *directory = string_attribute(&unit->die, DW_AT_comp_dir);

    if (file && file[0] != '/' && directory && directory[0] == '/')
        place->file = cmt_arena_printf(binary->arena, "%s/%s", directory, file);
    else
        place->file = keep(binary, file);
    place->line = place->file && line < CMT_NONE ? (uint32_t)line : 0;
}

/* Fills places from the outermost in. An inlined call tells where its caller was. */
static size_t walk_calls(struct cmt_binary *binary, struct unit *unit, uint64_t address,
                         struct cmt_place *places)
{
    Dwarf_Files *files = NULL;
    Dwarf_Die scope;
    size_t count = 1;

    if (!find_function(binary, unit, address, &scope))
        return count;
    /* Only the symbol table has the qualified name of a static C++ function. */
    if (!places[0].function || !cmt_text_starts_with(places[0].function, "_Z"))
        places[0].function = keep(binary, function_name(&scope)) ?: places[0].function;
    dwarf_getsrcfiles(&unit->die, &files, NULL);
    for (size_t depth = 0; depth < MOST_SCOPES && descend(&scope, address); depth++) {
        if (dwarf_tag(&scope) != DW_TAG_inlined_subroutine)
            continue;
        if (count < CMT_MAX_INLINED) {
            Dwarf_Word file = number_attribute(&scope, DW_AT_call_file, UINT64_MAX);

            set_source(binary, unit, dwarf_filesrc(files, file, NULL, NULL),
                       number_attribute(&scope, DW_AT_call_line, 0), &places[count++ - 1]);
        }
        places[count - 1] = (struct cmt_place){.function = keep(binary, function_name(&scope))};
    }
    return count;
}

size_t cmt_binary_places(struct cmt_binary *binary, uint64_t address, struct cmt_place *places)
{
    const struct range *symbol = find_range(&binary->symbols, address);
    const struct range *unit = find_range(&binary->units, address);

    places[0] = (struct cmt_place){.function = symbol ? keep(binary, symbol->symbol) : NULL};
    if (!unit)
        return 1;

    size_t count = walk_calls(binary, unit->unit, address, places);
    Dwarf_Line *row = dwarf_getsrc_die(&unit->unit->die, address);
    int line;

    if (row && dwarf_lineno(row, &line) == 0)
        set_source(binary, unit->unit, dwarf_linesrc(row, NULL, NULL), (uint64_t)line,
                   &places[count - 1]);
    for (size_t i = 0; i < count / 2; i++) {
        struct cmt_place outer = places[i];

        places[i] = places[count - 1 - i];
        places[count - 1 - i] = outer;
    }
    return count;
}

void cmt_binary_close(struct cmt_binary *binary)
{
    if (!binary)
        return;
    dwarf_end(binary->dwarf);
    dwarf_end(binary->shared_dwarf);
    elf_end(binary->shared_elf);
    elf_end(binary->debug_elf);
    elf_end(binary->elf);
    cmt_arena_release(&binary->indexes);
}
