/* The signed ping over NATS with TLS.
 *
 *   nats-peer agent URL CA_FILE NAME    Answers each ping whose signature holds with its name.
 *   nats-peer ping URL CA_FILE COUNT    Pings, and prints the first COUNT answers. Then prints the
 *                                       time and the CPU since it connected, in milliseconds. */
#include "bench/peers/signed_ping.h"

#include <err.h>
#include <nats/nats.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define SUBJECT "fleet.ping"

enum {
    ANSWER_MS = 2000
};

static void check(natsStatus status) {
    if (status != NATS_OK)
        errx(1, "%s", natsStatus_GetText(status));
}

static void on_ping(natsConnection *connection, natsSubscription *subscription, natsMsg *ping,
                    void *name) {
    (void)subscription;
    if (signed_ping_verify(natsMsg_GetData(ping), (size_t)natsMsg_GetDataLength(ping)))
        check(natsConnection_PublishString(connection, natsMsg_GetReply(ping), name));
    natsMsg_Destroy(ping);
}

static double read_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void ping_all(natsConnection *connection, int count) {
    check(natsConnection_Flush(connection));
    double start_ms = read_ms(CLOCK_MONOTONIC), start_cpu_ms = read_ms(CLOCK_PROCESS_CPUTIME_ID);
    natsInbox *inbox;
    natsSubscription *answers;
    check(natsInbox_Create(&inbox));
    check(natsConnection_SubscribeSync(&answers, connection, inbox));
    struct signed_ping ping = signed_ping_make();
    check(natsConnection_PublishRequest(connection, SUBJECT, inbox, &ping, sizeof ping));
    for (natsMsg *answer; count-- > 0; natsMsg_Destroy(answer)) {
        check(natsSubscription_NextMsg(&answer, answers, ANSWER_MS));
        puts(natsMsg_GetData(answer));
    }
    printf("%f %f\n", read_ms(CLOCK_MONOTONIC) - start_ms,
           read_ms(CLOCK_PROCESS_CPUTIME_ID) - start_cpu_ms);
}

int main(int argc, char **argv) {
    if (argc != 5)
        errx(2, "usage: nats-peer agent URL CA_FILE NAME, or nats-peer ping URL CA_FILE COUNT");
    natsOptions *options;
    natsConnection *connection;
    natsSubscription *pings;
    signed_ping_init();
    check(natsOptions_Create(&options));
    check(natsOptions_SetURL(options, argv[2]));
    check(natsOptions_SetSecure(options, true));
    check(natsOptions_LoadCATrustedCertificates(options, argv[3]));
    check(natsOptions_SetExpectedHostname(options, "localhost"));
    check(natsOptions_SetTimeout(options, 60 * 1000));
    check(natsOptions_SetSendAsap(options, true)); /* Or each message waits a millisecond. */
    check(natsConnection_Connect(&connection, options));
    if (strcmp(argv[1], "ping") == 0) {
        ping_all(connection, signed_ping_count(argv[4]));
        _exit(fflush(stdout) != 0); /* The library's own exit handler would wait for its threads. */
    }
    check(natsConnection_Subscribe(&pings, connection, SUBJECT, on_ping, argv[4]));
    for (;;)
        pause();
}
