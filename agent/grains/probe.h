/* Detecting grains. Nothing here fails: a fact that cannot be read is left out. */
#pragma once
#include "base/value.h"

struct probe {
    struct arena *arena;
    const char *root; /* Goes before every path: "" for this machine. */
    struct value *grains;
};

const char *probe_path(const struct probe *probe, const char *path);
bool probe_exists(const struct probe *probe, const char *path);
/* The file's text, trimmed and terminated; empty if it cannot be read. */
struct str probe_read(const struct probe *probe, const char *path);
/* The same for just as much of a file in /proc as one small read gives. */
struct str probe_read_start(const struct probe *probe, const char *path);
/* The sorted names in a folder that do not start with a dot. */
struct value *probe_list(const struct probe *probe, const char *path);
/* The words of `text`, as a list. */
struct value *probe_words(const struct probe *probe, struct str text);
/* From the first line like "key: value" or "key='value'", the value; else "". */
const char *probe_field(const struct probe *probe, struct str text, const char *key,
                        char separator);

/* Each adds its grains. `machine` is the kernel's name for the architecture. */
void probe_os(const struct probe *probe, const char *machine);
void probe_hardware(const struct probe *probe);
void probe_network(const struct probe *probe, const char *hostname);
