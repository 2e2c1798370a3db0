/* Takes the steps by which a child joins each parent, as far as the link port. */
#include "ops/doctor.h"

#include "base/clock.h"
#include "router/enrol_client.h"
#include "router/pins.h"

#include <errno.h>
#include <sys/time.h>
#include <unistd.h>

enum {
    CONNECT_S = 5
};

struct visit {
    struct examination *exam;
    const struct conf_parent *parent;
    const char *place;
    const struct tokens *tokens;
    struct event_base *base;
};

static const char *setting_of(const struct visit *visit) {
    return visit->exam->conf->kind == CONF_MASTER ? "syndic_master" : "master";
}

static void note_closed(const struct visit *visit, const char *place, const char *problem) {
    doctor_note(visit->exam, "port", FINDING_FAULT,
                "See that salt-master runs there, and that firewalls pass both of its ports.",
                "%s: %s", place, problem);
}

static void check_port(const struct visit *visit, const struct endpoint *to) {
    CLEANUP(closep) int fd = socket(to->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct timeval patience = {.tv_sec = CONNECT_S};
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    if (connect(fd, &to->any, to->len) == 0)
        doctor_note(visit->exam, "port", FINDING_OK, NULL, "%s answers", endpoint_format(to).text);
    else
        note_closed(visit, endpoint_format(to).text,
                    strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
}

static bool check_pin(const struct visit *visit, struct str lineage) {
    const struct conf *conf = visit->exam->conf;
    struct error err;
    struct pins *pins = pins_new(conf->pki_dir, &err);
    if (pins)
        pins_keep_in_memory(pins);
    bool holds = pins && pins_check_parent(pins, visit->place, lineage, &conf->master_finger,
                                           visit->tokens, &err) == 0;
    pins_free(pins);
    if (holds)
        doctor_note(visit->exam, "pin", FINDING_OK, NULL, "%s has a key that this node trusts",
                    visit->place);
    else
        doctor_note(visit->exam, "pin", FINDING_FAULT,
                    "Compare with `salt-key -F` there before you trust it.", "%s: %s", visit->place,
                    err.text);
    return holds;
}

static void check_verdict(const struct visit *visit, const struct enrolment_outcome *outcome) {
    const struct message *reply = &outcome->verdict;
    if (!check_pin(visit, reply->verdict.lineage))
        return;
    doctor_note(visit->exam, "joining",
                reply->verdict.code == VERDICT_ACCEPTED ? FINDING_OK : FINDING_FAULT, NULL,
                "%s: %s", visit->place, verdict_text(reply->verdict.code));
    struct endpoint link = outcome->endpoint;
    endpoint_set_port(&link, (int)reply->verdict.link_port);
    check_port(visit, &link);
    doctor_note_skew(visit->exam, visit->place, reply->verdict.wall_s - clock_wall_us() / 1000000);
}

static void on_enrolled(void *data, const struct enrolment_outcome *outcome) {
    const struct visit *visit = data;
    if (outcome->problem)
        note_closed(visit, visit->place, outcome->problem);
    else
        check_verdict(visit, outcome);
    event_base_loopbreak(visit->base);
}

static void enrol(struct visit *visit, const struct identity *identity) {
    const struct conf *conf = visit->exam->conf;
    const char *address =
        arena_printf(visit->exam->arena, "%s%s", conf->id, conf->kind == CONF_MASTER ? "/" : "");
    visit->base = event_base_new();
    struct enrolment *enrolment = enrolment_new(
        visit->base, visit->parent->host, visit->parent->port,
        (struct applicant){str_of(address), identity, visit->tokens}, on_enrolled, visit);
    event_base_dispatch(visit->base);
    enrolment_free(enrolment);
    event_base_free(visit->base);
}

static void examine(struct visit *visit, const struct identity *identity) {
    const char *host = visit->parent->host;
    struct endpoint endpoint;
    struct error err;
    if (net_resolve(host, visit->parent->port, false, &endpoint, 1, &err) < 0) {
        doctor_note(visit->exam, "name", FINDING_FAULT,
                    arena_printf(visit->exam->arena, "Correct `%s`, or add the name to DNS.",
                                 setting_of(visit)),
                    "%s: %s", host, err.text);
        return;
    }
    if (strcmp(host, endpoint_host(&endpoint).text) != 0)
        doctor_note(visit->exam, "name", FINDING_OK, NULL, "%s is %s", host,
                    endpoint_host(&endpoint).text);
    if (identity)
        enrol(visit, identity);
    else
        check_port(visit, &endpoint);
}

void doctor_examine_parents(struct examination *exam, const struct identity *identity) {
    struct tokens tokens;
    struct error err;
    if (tokens_parse(&tokens, exam->conf->join_token.items, exam->conf->join_token.len, &err) < 0) {
        doctor_note(exam, "config", FINDING_FAULT, NULL, "%s", err.text);
        return;
    }
    for (size_t i = 0; i < exam->conf->parent_count; i++) {
        const struct conf_parent *parent = &exam->conf->parents[i];
        examine(&(struct visit){exam, parent, pins_place(exam->arena, parent), .tokens = &tokens},
                identity);
    }
}
