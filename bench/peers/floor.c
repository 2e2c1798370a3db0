/* The floor: the least that a signed ping over ROUTER and DEALER with CURVE can cost.
 *
 *   floor-peer parent URL COUNT     Prints a line when COUNT children have joined. Then, for each
 *                                   line that it reads, pings them all and prints how many
 * answered. floor-peer children URL COUNT   Holds COUNT links, each with its own key. */
#include "bench/peers/signed_ping.h"

#include <err.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <zmq.h>

enum {
    KEY_BYTES = crypto_box_PUBLICKEYBYTES,
    ID_BYTES = 5, /* Of the routing ids that libzmq makes up. */
};

static unsigned char parent_public[KEY_BYTES], parent_secret[KEY_BYTES];

static int check(int status) {
    if (status < 0)
        errx(1, "%s", zmq_strerror(zmq_errno()));
    return status;
}

static void set_int(void *socket, int option, int value) {
    check(zmq_setsockopt(socket, option, &value, sizeof value));
}

static bool receive_answer(void *router, char id[ID_BYTES]) {
    char answer[8];
    check(zmq_recv(router, id, ID_BYTES, 0));
    return check(zmq_recv(router, answer, sizeof answer, 0)) == 4 && memcmp(answer, "true", 4) == 0;
}

static void run_parent(void *context, const char *url, int count) {
    void *router = zmq_socket(context, ZMQ_ROUTER);
    set_int(router, ZMQ_CURVE_SERVER, 1);
    set_int(router, ZMQ_BACKLOG, 65535);
    check(zmq_setsockopt(router, ZMQ_CURVE_SECRETKEY, parent_secret, KEY_BYTES));
    check(zmq_bind(router, url));
    char(*ids)[ID_BYTES] = calloc((size_t)count, ID_BYTES), line[16], id[ID_BYTES];
    for (int i = 0; i < count; i++)
        receive_answer(router, ids[i]);
    for (int answers = count;
         printf("%d\n", answers) > 0 && fflush(stdout) == 0 && fgets(line, sizeof line, stdin);) {
        struct signed_ping ping = signed_ping_make();
        for (int i = 0; i < count; i++) {
            check(zmq_send(router, ids[i], ID_BYTES, ZMQ_SNDMORE));
            check(zmq_send(router, &ping, sizeof ping, 0));
        }
        answers = 0;
        for (int i = 0; i < count; i++)
            answers += receive_answer(router, id);
    }
    free(ids);
}

static void answer_pings(void *dealer) {
    struct signed_ping ping;
    for (int len; (len = zmq_recv(dealer, &ping, sizeof ping, ZMQ_DONTWAIT)) >= 0;)
        check(zmq_send(dealer, signed_ping_verify(&ping, (size_t)len) ? "true" : "fake", 4, 0));
}

static void run_children(void *context, const char *url, int count) {
    int poller = check(epoll_create1(0));
    for (int i = 0; i < count; i++) {
        unsigned char public_key[KEY_BYTES], secret_key[KEY_BYTES];
        crypto_box_keypair(public_key, secret_key);
        void *dealer = zmq_socket(context, ZMQ_DEALER);
        int fd;
        check(zmq_setsockopt(dealer, ZMQ_CURVE_SERVERKEY, parent_public, KEY_BYTES));
        check(zmq_setsockopt(dealer, ZMQ_CURVE_PUBLICKEY, public_key, KEY_BYTES));
        check(zmq_setsockopt(dealer, ZMQ_CURVE_SECRETKEY, secret_key, KEY_BYTES));
        check(zmq_getsockopt(dealer, ZMQ_FD, &fd, &(size_t){sizeof fd}));
        check(
            epoll_ctl(poller, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN, {.ptr = dealer}}));
        check(zmq_connect(dealer, url));
        check(zmq_send(dealer, "true", 4, 0));
        answer_pings(dealer);
    }
    for (struct epoll_event ready[256];;)
        for (int i = epoll_wait(poller, ready, 256, -1); i-- > 0;)
            answer_pings(ready[i].data.ptr);
}

int main(int argc, char **argv) {
    if (argc != 4)
        errx(2, "usage: floor-peer parent|children URL COUNT");
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    signed_ping_init();
    crypto_box_seed_keypair(parent_public, parent_secret, (unsigned char[crypto_box_SEEDBYTES]){2});
    void *context = zmq_ctx_new();
    zmq_ctx_set(context, ZMQ_MAX_SOCKETS, 65535);
    (strcmp(argv[1], "parent") == 0 ? run_parent : run_children)(context, argv[2],
                                                                 signed_ping_count(argv[3]));
    return 0;
}
