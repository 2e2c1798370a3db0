/* The operator's requests about keys and pins. */
#include "router/requests.h"

#include "agent/pki.h"
#include "router/key_admin.h"

int request_keys(struct request *request, struct error *err UNUSED) {
    struct master *master = request->server;
    struct value *reply = value_map(request->arena);
    value_set_text(reply, "local", key_fingerprint(&master->pump->identity->public_key).text);
    value_set(reply, "keys", key_admin_list(&master_enter(master)->keyring, request->arena));
    request_send_item(request, reply);
    return REPLY_COMPLETE;
}

int request_change_keys(struct request *request, struct error *err) {
    struct master *master = request->server;
    const struct value *changed =
        key_admin_change(&master_enter(master)->keyring, request->fields, request->arena, err);
    if (!changed)
        return -1;
    return request_finish_when_stored(request, roster_store_db(master->roster_store), changed, err);
}

int request_rotate_key(struct request *request, struct error *err) {
    struct master *master = request->server;
    const char *pki_dir = master->conf->pki_dir;
    if (pki_rotate(pki_dir, master->pump->identity, err) < 0)
        return -1;
    if (master->supervisor.restart)
        master->supervisor.restart(master->supervisor.data);
    CLEANUP(identity_freep) struct identity *successor = pki_load_new(pki_dir, err);
    if (!successor)
        return -1;
    struct value *reply = value_map(request->arena);
    value_set_text(reply, "fingerprint", key_fingerprint(&successor->public_key).text);
    log_warning("this master's key is now %s", value_get_text(reply, "fingerprint", ""));
    request_send_item(request, reply);
    return REPLY_COMPLETE;
}

int request_release_name(struct request *request, struct error *err) {
    struct master *master = request->server;
    struct str address = str_of(value_get_text(request->fields, "address", ""));
    if (roster_release_pin(&master_enter(master)->roster, address, err) < 0)
        return -1;
    roster_store_save_changes(master->roster_store);
    return request_finish_when_stored(request, roster_store_db(master->roster_store), NULL, err);
}
