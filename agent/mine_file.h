/* An agent's own copy of its mine, from which its masters get theirs. proto/event.h has the shape.
 */
#pragma once
#include "base/buf.h"
#include "conf/conf.h"

/* Appends nothing if there has never been one. */
int mine_file_read_packed(const struct conf *conf, struct buf *out, struct error *err);
/* A map, which is empty if there has never been one or the file is damaged. */
struct value *mine_file_read(struct arena *arena, const struct conf *conf, struct error *err);
/* Sets the entries of the map `changes`, and removes those that are null there. With `clear`, all
 * others go too. Processes take turns. Past a limit, nothing changes. */
int mine_file_change(const struct conf *conf, const struct value *changes, bool clear,
                     struct error *err);
