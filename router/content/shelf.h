/* What one walk found in one environment of a master's own roots. A shelf never changes once it is
 * built, so the loop can serve from it while the next walk borrows its hashes. */
#pragma once
#include "render/files.h"
#include "router/content/blob.h"

struct shelf;

/* Walks `env`, hashes the files that have changed since `before` (which may be NULL), and stores
 * the manifest under `cachedir`. Blocks. Returns 1 with a shelf, 0 if `env` holds no files, or -1.
 */
int shelf_build(const struct files *roots, const char *env, const struct value *settings,
                const struct shelf *before, const char *cachedir, struct shelf **shelf,
                struct error *err);
/* Counted across threads. NULL is a no-op. */
struct shelf *shelf_hold(struct shelf *shelf);
void shelf_release(struct shelf *shelf);

struct blob shelf_manifest(const struct shelf *shelf);
/* Returns a descriptor, or -1 unless a file had this content and has not changed since. */
int shelf_open(const struct shelf *shelf, const struct blob *blob);
