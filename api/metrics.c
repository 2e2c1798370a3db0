#include "api/metrics.h"

#include "base/utf8.h"

enum {
    COPIER_PATIENCE_MS = 60 * 1000
};

/* A number in an item of the master's reply. One that the item lacks has no series. */
struct metric {
    const char *name, *field, *help;
    double units; /* How many of the field's make one of the metric's; 0 for one. */
};

// clang-format off
static const struct metric own_metrics[] = {
    {"links", "links", .help = "Children that are connected."},
    {"max_links", "max_links", .help = "How many may be."},
    {"waiting_keys", "waiting_keys", .help = "Keys that wait for a decision."},
    {"open_jobs", "open_jobs", .help = "Jobs with a target that has not ended."},
    {"jobs_total", "jobs", .help = "Jobs issued."},
    {"queued_bytes", "queued_bytes", .help = "Bytes that wait to be sent on links."},
    {"unstored_bytes", "unstored_bytes", .help = "Bytes that wait for the job store's disk."},
    {"outbox_depth", "outbox_depth",
     .help = "The most results that any connected agent below holds for a master."},
    {"refused_messages_total", "refused_messages",
     .help = "Messages from peers that were forged, misplaced or malformed."},
    {"history_uncopied_jobs", "uncopied_jobs", .help = "Jobs that the shared history is behind on."},
    {"history_stalled_seconds", "copier_stalled_ms",
     "For how long there were such jobs, and none was copied.", 1e3},
};

static const struct metric relay_metrics[] = {
    {"relay_up", "up", .help = "Whether any path to the relay works."},
    {"relay_paths_down", "paths_down", .help = "Paths to the relay that do not work."},
    {"relay_round_trip_seconds", "rtt_us", "From the relay to its parent and back.", 1e6},
    {"relay_clock_skew_seconds", "skew_s", .help = "The relay's clock less this master's."},
};
// clang-format on

struct scrape {
    const struct value *stats;
    const struct value *own; /* This master's place in the topology. */
    struct value *relays;    /* One place for each name. */
    struct buf text;
    const char *family; /* The metric that is being written. */
};

static void begin(struct scrape *scrape, const char *name, const char *type, const char *help) {
    scrape->family = name;
    buf_printf(&scrape->text, "# HELP mangrove_%s %s\n# TYPE mangrove_%s %s\n", name, help, name,
               type);
}

/* One stray byte would cost the whole scrape. */
static void add_label(struct buf *out, const char *name, const char *text) {
    CLEANUP(buf_free) struct buf harmless = {0};
    utf8_add_harmless(&harmless, str_of(text), "");
    buf_printf(out, "%s=\"", name);
    for (const char *c = buf_text(&harmless); *c; c++) {
        if (*c == '"' || *c == '\\')
            buf_add_char(out, '\\');
        buf_add_char(out, *c);
    }
    buf_add_char(out, '"');
}

/* The labels are names and texts, in turn. */
#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})
static void add_sample(struct scrape *scrape, const char *const *labels, double number) {
    buf_printf(&scrape->text, "mangrove_%s", scrape->family);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        buf_add_char(&scrape->text, i ? ',' : '{');
        add_label(&scrape->text, labels[i], labels[i + 1]);
    }
    buf_printf(&scrape->text, "%s %.15g\n", labels ? "}" : "", number);
}

static double number_of(const struct value *map, const char *key) {
    return (double)value_get_int(map, key, flag_of(map, key));
}

static void add_field(struct scrape *scrape, const struct metric *metric, const struct value *item,
                      const char *const *labels) {
    if (value_get(item, metric->field))
        add_sample(scrape, labels, number_of(item, metric->field) / (metric->units ?: 1));
}

static int64_t count_parents(const struct scrape *scrape, bool up) {
    struct items parents = items_of(value_get(scrape->own, "parents"));
    int64_t count = 0;
    for (size_t i = 0; i < parents.len; i++)
        count += flag_of(parents.at[i], "up") == up;
    return count;
}

static void add_own(struct scrape *scrape) {
    begin(scrape, "node_info", "gauge", "This master's name and release.");
    add_sample(scrape,
               LABELS("name", value_get_text(scrape->own, "name", ""), "version",
                      value_get_text(scrape->own, "version", "")),
               1);
    begin(scrape, "store_failing", "gauge", "Whether a store cannot be written.");
    add_sample(scrape, NULL, flag_of(scrape->stats, "store_problem"));
    begin(scrape, "parents", "gauge", "This relay's parents.");
    add_sample(scrape, LABELS("state", "up"), (double)count_parents(scrape, true));
    add_sample(scrape, LABELS("state", "down"), (double)count_parents(scrape, false));
    begin(scrape, "agents", "gauge", "Agents at any depth below this master.");
    add_sample(scrape, LABELS("state", "up"), number_of(scrape->own, "agents_up"));
    add_sample(scrape, LABELS("state", "down"), number_of(scrape->own, "agents_down"));
    for (const struct metric *row = own_metrics; row < own_metrics + COUNT_OF(own_metrics); row++) {
        bool counts = str_ends_with(str_of(row->name), STR("_total"));
        begin(scrape, row->name, counts ? "counter" : "gauge", row->help);
        add_field(scrape, row, scrape->stats, NULL);
    }
}

static void add_jobs(struct scrape *scrape, struct arena *arena) {
    const struct value *outcomes = value_get(scrape->stats, "outcomes");
    begin(scrape, "job_targets_total", "counter", "Targets of jobs, by how they ended.");
    for (size_t i = 0; value_is(outcomes, VALUE_MAP) && i < outcomes->map.len; i++) {
        const char *outcome = outcomes->map.entries[i].key->str.data;
        add_sample(scrape, LABELS("outcome", outcome), number_of(outcomes, outcome));
    }
    const struct value *latency = value_get(scrape->stats, "latency");
    struct items buckets = items_of(value_get(latency, "buckets"));
    begin(scrape, "job_latency_seconds", "histogram", "From a job's issue to each of its results.");
    scrape->family = "job_latency_seconds_bucket";
    for (size_t i = 0; i < buckets.len; i++)
        add_sample(
            scrape,
            LABELS("le", arena_printf(arena, "%g", number_of(buckets.at[i], "within_ms") / 1e3)),
            number_of(buckets.at[i], "count"));
    add_sample(scrape, LABELS("le", "+Inf"), number_of(latency, "count"));
    scrape->family = "job_latency_seconds_sum";
    add_sample(scrape, NULL, number_of(latency, "sum_us") / 1e6);
    scrape->family = "job_latency_seconds_count";
    add_sample(scrape, NULL, number_of(latency, "count"));
}

static void add_relays(struct scrape *scrape) {
    const struct value_entry *relays = scrape->relays->map.entries;
    size_t count = scrape->relays->map.len;
    begin(scrape, "relay_agents", "gauge", "Agents at any depth below the relay.");
    for (size_t i = 0; i < count; i++) {
        const char *name = relays[i].key->str.data;
        add_sample(scrape, LABELS("relay", name, "state", "up"),
                   number_of(relays[i].value, "agents_up"));
        add_sample(scrape, LABELS("relay", name, "state", "down"),
                   number_of(relays[i].value, "agents_down"));
    }
    for (size_t row = 0; row < COUNT_OF(relay_metrics); row++) {
        begin(scrape, relay_metrics[row].name, "gauge", relay_metrics[row].help);
        for (size_t i = 0; i < count; i++)
            add_field(scrape, &relay_metrics[row], relays[i].value,
                      LABELS("relay", relays[i].key->str.data));
    }
}

/* A relay with several parents has several places. The best one speaks for it. */
static void note_place(struct value *relays, struct value *place) {
    const char *name = value_get_text(place, "name", "");
    struct value *best = value_get(relays, name);
    int64_t paths_down = value_get_int(best, "paths_down", 0) + !flag_of(place, "up");
    if (!best || number_of(place, "up") + number_of(place, "agents_up") >
                     number_of(best, "up") + number_of(best, "agents_up"))
        best = place;
    value_set_int(best, "paths_down", paths_down);
    value_set(relays, name, best);
}

static int ask_master(struct session *session, struct scrape *scrape) {
    scrape->stats = master_call_one(session, master_request(session, "stats"), VALUE_MAP);
    struct items places =
        items_of(scrape->stats ? master_call(session, master_request(session, "topology")) : NULL);
    if (!places.len)
        return -1;
    scrape->own = places.at[0];
    scrape->relays = value_map(session->arena);
    for (size_t i = 1; i < places.len; i++)
        note_place(scrape->relays, places.at[i]);
    return 0;
}

int metrics_get(struct api_call *call) {
    struct scrape scrape = {0};
    if (ask_master(&call->session, &scrape) < 0)
        return -1;
    add_own(&scrape);
    add_jobs(&scrape, call->arena);
    add_relays(&scrape);
    int status =
        api_reply_bytes(call, "text/plain; version=0.0.4; charset=utf-8", buf_str(&scrape.text));
    buf_free(&scrape.text);
    return status;
}

int health_get(struct api_call *call) {
    struct scrape scrape = {0};
    if (ask_master(&call->session, &scrape) < 0)
        return -1;
    struct value *health = value_map(call->arena), *problems = value_list(call->arena);
    struct value *failure = value_get(scrape.stats, "store_problem");
    if (failure) {
        value_append(problems, failure);
        call->status = STATUS_UNAVAILABLE;
    }
    if (count_parents(&scrape, false) && !count_parents(&scrape, true))
        value_append(problems, value_text(call->arena, "no parent can be reached"));
    if (value_get_int(scrape.stats, "copier_stalled_ms", 0) > COPIER_PATIENCE_MS)
        value_append(problems, value_text(call->arena, "the shared history is not being written"));
    value_set_text(health, "status", failure ? "failing" : problems->list.len ? "degraded" : "ok");
    value_set(health, "problems", problems);
    return api_reply(call, health);
}
