/* The longest common run is paired first, then the same is done on either side of it. That gives
 * the diffs that Salt's users know, but can take cubic time. So long inputs are first cut up at the
 * symbols that each side holds just once, and the search for runs has a budget. */
#include "agent/fs/align.h"

enum {
    LONG_INPUT = 10000,
    BASE_BUDGET = 1 << 23,
    BUDGET_PER_MEMBER = 32,
    /* From this length on, a symbol that makes up over 1% of `b` may extend a run but starts none:
     * blank lines and braces say little of what belongs together. */
    COMMON_FROM = 200,
};

struct region {
    int32_t a, a_end, b, b_end;
};

struct run {
    int32_t a, b, len;
};

struct aligner {
    struct arena *arena;
    struct align_sequence a, b;
    int32_t *partners;
    int32_t *places, *first; /* Symbol s is at places[first[s]] up to places[first[s + 1]] of b. */
    /* The run that ends at each member of b, and the row of the search that found it. */
    int32_t *run_len;
    int64_t *run_row, row, budget;
    struct region *pending;
    size_t pending_len, pending_cap;
};

static void index_places(struct aligner *al, int32_t symbol_count) {
    al->first = arena_array(al->arena, (size_t)symbol_count + 1, sizeof *al->first);
    al->places = arena_array(al->arena, (size_t)al->b.len, sizeof *al->places);
    for (int32_t j = 0; j < al->b.len; j++)
        al->first[al->b.symbols[j]]++;
    for (int32_t s = 0; s < symbol_count; s++)
        al->first[s + 1] += al->first[s];
    for (int32_t j = al->b.len; j-- > 0;)
        al->places[--al->first[al->b.symbols[j]]] = j;
}

static void postpone(struct aligner *al, struct region region) {
    if (region.a == region.a_end || region.b == region.b_end)
        return;
    al->pending =
        arena_grow(al->arena, al->pending, al->pending_len, &al->pending_cap, sizeof *al->pending);
    al->pending[al->pending_len++] = region;
}

/* The first of the places from `low` up to `high` that is not before `limit`. */
static int32_t first_from(const int32_t *places, int32_t low, int32_t high, int32_t limit) {
    while (low < high) {
        int32_t middle = low + (high - low) / 2;
        if (places[middle] < limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Extends the runs that member `i` continues. Of equal runs, the earliest is the best. */
static void scan_row(struct aligner *al, struct region region, int32_t i, struct run *best) {
    int32_t low = al->first[al->a.symbols[i]], high = al->first[al->a.symbols[i] + 1];
    al->row++;
    al->budget--;
    if (al->b.len >= COMMON_FROM && high - low > al->b.len / 100 + 1)
        return;
    for (int32_t at = first_from(al->places, low, high, region.b_end);
         at-- > low && al->places[at] >= region.b; al->budget--) {
        int32_t j = al->places[at];
        int32_t len = j > 0 && al->run_row[j - 1] == al->row - 1 ? al->run_len[j - 1] + 1 : 1;
        al->run_len[j] = len;
        al->run_row[j] = al->row;
        if (len > best->len || (len == best->len && best->a == i - len + 1))
            *best = (struct run){i - len + 1, j - len + 1, len};
    }
}

static struct run longest_run(struct aligner *al, struct region region) {
    const int32_t *a = al->a.symbols, *b = al->b.symbols;
    struct run best = {region.a, region.b, 0};
    al->row++; /* So that no run of an earlier search is continued. */
    for (int32_t i = region.a; i < region.a_end && al->budget > 0; i++)
        scan_row(al, region, i, &best);
    if (!best.len && al->budget <= 0 && a[region.a] != b[region.b])
        best = (struct run){region.a_end, region.b_end, 0};
    while (best.a > region.a && best.b > region.b && a[best.a - 1] == b[best.b - 1])
        best = (struct run){best.a - 1, best.b - 1, best.len + 1};
    while (best.a + best.len < region.a_end && best.b + best.len < region.b_end &&
           a[best.a + best.len] == b[best.b + best.len])
        best.len++;
    return best;
}

/* For each member of `a`, its place in `b` if both hold it just once, else -1. */
static int32_t *unique_places(const struct aligner *al, int32_t symbol_count) {
    int32_t *counts = arena_array(al->arena, (size_t)symbol_count, sizeof *counts);
    int32_t *places = arena_array(al->arena, (size_t)al->a.len, sizeof *places);
    for (int32_t i = 0; i < al->a.len; i++)
        counts[al->a.symbols[i]]++;
    for (int32_t i = 0; i < al->a.len; i++) {
        int32_t s = al->a.symbols[i];
        bool unique = counts[s] == 1 && al->first[s + 1] - al->first[s] == 1;
        places[i] = unique ? al->places[al->first[s]] : -1;
    }
    return places;
}

/* Pairs the longest rising series of unique members, by patience sorting. */
static void pair_unique(struct aligner *al, int32_t symbol_count) {
    const int32_t *places = unique_places(al, symbol_count);
    int32_t *top_places = arena_array(al->arena, (size_t)al->a.len, sizeof *top_places);
    int32_t *tops = arena_array(al->arena, (size_t)al->a.len, sizeof *tops);
    int32_t *previous = arena_array(al->arena, (size_t)al->a.len, sizeof *previous);
    int32_t piles = 0;
    for (int32_t i = 0; i < al->a.len; i++) {
        if (places[i] < 0)
            continue;
        int32_t pile = first_from(top_places, 0, piles, places[i]);
        top_places[pile] = places[i];
        tops[pile] = i;
        previous[i] = pile ? tops[pile - 1] : -1;
        piles += pile == piles;
    }
    for (int32_t i = piles ? tops[piles - 1] : -1; i >= 0; i = previous[i])
        al->partners[i] = places[i];
}

/* With `trim`, equal members at either end of the gap are paired without a search. */
static void postpone_gap(struct aligner *al, struct region gap, bool trim) {
    const int32_t *a = al->a.symbols, *b = al->b.symbols;
    while (trim && gap.a < gap.a_end && gap.b < gap.b_end && a[gap.a] == b[gap.b])
        al->partners[gap.a++] = gap.b++;
    while (trim && gap.a < gap.a_end && gap.b < gap.b_end && a[gap.a_end - 1] == b[gap.b_end - 1])
        al->partners[--gap.a_end] = --gap.b_end;
    postpone(al, gap);
}

static void postpone_gaps(struct aligner *al, bool trim) {
    int32_t a = 0, b = 0;
    for (int32_t i = 0; i < al->a.len; i++) {
        if (al->partners[i] >= 0) {
            postpone_gap(al, (struct region){a, i, b, al->partners[i]}, trim);
            a = i + 1;
            b = al->partners[i] + 1;
        }
    }
    postpone_gap(al, (struct region){a, al->a.len, b, al->b.len}, trim);
}

const int32_t *align(struct arena *arena, struct align_sequence a, struct align_sequence b,
                     int32_t symbol_count) {
    struct aligner al = {.arena = arena,
                         .a = a,
                         .b = b,
                         .partners = arena_array(arena, (size_t)a.len, sizeof *al.partners),
                         .run_len = arena_array(arena, (size_t)b.len, sizeof *al.run_len),
                         .run_row = arena_array(arena, (size_t)b.len, sizeof *al.run_row),
                         .budget = BASE_BUDGET + BUDGET_PER_MEMBER * ((int64_t)a.len + b.len)};
    for (int32_t i = 0; i < a.len; i++)
        al.partners[i] = -1;
    index_places(&al, symbol_count);
    bool is_long = a.len + b.len > LONG_INPUT;
    if (is_long)
        pair_unique(&al, symbol_count);
    postpone_gaps(&al, is_long);
    while (al.pending_len) {
        struct region region = al.pending[--al.pending_len];
        struct run run = longest_run(&al, region);
        if (!run.len)
            continue;
        for (int32_t k = 0; k < run.len; k++)
            al.partners[run.a + k] = run.b + k;
        postpone(&al, (struct region){region.a, run.a, region.b, run.b});
        postpone(&al,
                 (struct region){run.a + run.len, region.a_end, run.b + run.len, region.b_end});
    }
    return al.partners;
}
