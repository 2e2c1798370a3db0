#include "conf/foreign.h"

#include "base/glob.h"
#include "conf/setting.h"

/* The fileserver_ keys get this far only with values that describe what we do anyway. */
static const char *const tuning[] = {
    "*_niceness",
    "acceptance_wait_time*",
    "auth_safemode",
    "auth_timeout",
    "auth_tries",
    "cache_sreqs",
    "con_cache",
    "cython_enable",
    "enable_fqdns_grains",
    "enable_gpu_grains",
    "enable_lspci",
    "enable_zip_modules",
    "file_buffer_size",
    "fileserver_interval",
    "fileserver_followsymlinks",
    "fileserver_list_cache_time",
    "fileserver_verify_config",
    "gather_job_timeout",
    "git*_global_lock",
    "git*_provider",
    "git*_pubkey",
    "git_pillar_verify_config",
    "gpg_cache*",
    "gpg_decrypt_must_succeed",
    "grains_cache*",
    "ipc_*",
    "key_cache",
    "keysize",
    "loop_interval",
    "maintenance_interval",
    "master_alive_interval",
    "master_stats*",
    "master_tries",
    "master_uri_format",
    "max_event_size",
    "max_open_files",
    "memcache_*",
    "minion_data_cache_events",
    "minion_jid_queue_hwm",
    "minion_sign_messages",
    "modules_max_memory",
    "multiprocessing",
    "optimization_order",
    "pillar_cache*",
    "pillar_version",
    "ping_interval",
    "ping_on_rotate",
    "pub_hwm",
    "publish_session",
    "random_reauth_delay",
    "random_startup_delay",
    "reactor_refresh_interval",
    "recon_*",
    "rejected_retry",
    "require_minion_sign_messages",
    "drop_messages_signature_fail",
    "resolve_dns_fallback",
    "restart_on_error",
    "retry_dns*",
    "return_retry_*",
    "roots_update_interval",
    "rotate_aes_key",
    "salt_cp_chunk_size",
    "salt_event_pub_hwm",
    "event_publisher_pub_hwm",
    "serial",
    "sign_pub_messages",
    "sock_pool_size",
    "syndic_event_forward_timeout",
    "syndic_jid_forward_cache_hwm",
    "syndic_wait",
    "tcp_*",
    "transport",
    "unique_jid",
    "verify_env",
    "worker_threads",
    "zmq_*",
};

/* Unsafe when they hold anything. */
static const char *const restrictions[] = {
    "client_acl_blacklist",
    "cmd_blacklist_glob",
    "cmd_whitelist_glob",
    "decrypt_pillar",
    "disable_modules",
    "disabled_requisites",
    "fileserver_ignoresymlinks",
    "git*_passphrase",
    "git*_refspecs",
    "gitfs_env_*list",
    "global_state_conditions",
    "grains_blacklist",
    "master_tops",
    "open_mode",
    "renderer_blacklist",
    "renderer_whitelist",
    "sudo_user",
    "verify_master_pubkey_sign",
    "whitelist_modules",
};

static bool is_among(const char *key, const char *const *patterns, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (glob_matches(patterns[i], key))
            return true;
    return false;
}

bool foreign_is_tuning(const char *key) {
    return is_among(key, tuning, COUNT_OF(tuning));
}

bool foreign_is_unsafe(const char *key, const struct value *value) {
    if (strcmp(key, "fileserver_followsymlinks") == 0)
        return value->type != VALUE_NULL && !value_truthy(value);
    return value_truthy(value) && is_among(key, restrictions, COUNT_OF(restrictions));
}

const char *foreign_nearest(enum conf_kind kind, struct str key) {
    const char *nearest = setting_table[0].name;
    size_t least = SIZE_MAX;
    for (const struct setting *row = setting_table; row < setting_table + setting_count; row++) {
        size_t distance = row->kinds & kind ? str_distance(key, str_of(row->name)) : SIZE_MAX;
        if (distance < least) {
            least = distance;
            nearest = row->name;
        }
    }
    return nearest;
}
