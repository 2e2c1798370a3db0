/* Any bytes, as an inventory, a pattern of hosts, key=value arguments and a Python literal. */
#include "render/playbook/inventory.h"
#include "render/playbook/words.h"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Whatever was read before an error, every host is in `all`, and a pattern selects none twice. */
static void check_inventory(struct arena *arena, struct str text) {
    struct inventory *inventory = project_new(arena)->inventory;
    struct error err;
    struct str pattern = STR("");
    str_next_field(&text, '\n', &pattern);
    inventory_read_ini(inventory, "hosts", text, &err);
    const struct value *all = inventory_members(inventory, inventory->all);
    assert(all->list.len == inventory->hosts->map.len);
    struct host_list hosts = {0};
    struct value *seen = value_map(arena);
    inventory_select(inventory, arena, pattern, &hosts, NULL, &err);
    for (size_t i = 0; i < hosts.len; i++)
        value_set_bool(seen, hosts.items[i]->name, true);
    assert(seen->map.len == hosts.len);
    if (hosts.len)
        assert(inventory_layers(inventory, hosts.items[0], &err));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(arena_freep) struct arena *arena = arena_new();
    struct str text = str_bytes(data, size);
    struct error err;
    check_inventory(arena, text);
    assert(words_to_arguments(arena, text, true, &err)); /* Any text is a command line. */
    words_to_arguments(arena, text, false, &err);
    words_literal(arena, text);
    assert(words_unquote(arena, text).len <= size);
    return 0;
}
