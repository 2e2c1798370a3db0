#include "base/pack.h"

#include "base/walk.h"

#include <msgpack.h>

static int append(void *out, const char *data, size_t len) {
    buf_add(out, str_bytes(data, len));
    return 0;
}

#define PACKER(out) (&(msgpack_packer){out, append})

void pack_null(struct buf *out) {
    msgpack_pack_nil(PACKER(out));
}

void pack_bool(struct buf *out, bool boolean) {
    if (boolean)
        msgpack_pack_true(PACKER(out));
    else
        msgpack_pack_false(PACKER(out));
}

void pack_int(struct buf *out, int64_t integer) {
    msgpack_pack_int64(PACKER(out), integer);
}

void pack_str(struct buf *out, struct str s) {
    msgpack_pack_str(PACKER(out), s.len);
    buf_add(out, s);
}

void pack_list(struct buf *out, size_t count) {
    msgpack_pack_array(PACKER(out), count);
}

void pack_map(struct buf *out, size_t count) {
    msgpack_pack_map(PACKER(out), count);
}

static void write_value(struct buf *out, const struct value *value, struct walk *walk) {
    bool container = value->type == VALUE_LIST || value->type == VALUE_MAP;
    switch (container && !walk_enter(walk, value) ? VALUE_NULL : value->type) {
    case VALUE_BOOL:
        pack_bool(out, value->boolean);
        break;
    case VALUE_INT:
        pack_int(out, value->integer);
        break;
    case VALUE_FLOAT:
        msgpack_pack_double(PACKER(out), value->real);
        break;
    case VALUE_STR:
        pack_str(out, value->str);
        break;
    case VALUE_LIST:
        pack_list(out, value->list.len);
        for (size_t i = 0; i < value->list.len; i++)
            write_value(out, value->list.items[i], walk);
        walk_leave(walk);
        break;
    case VALUE_MAP:
        pack_map(out, value->map.len);
        for (size_t i = 0; i < value->map.len; i++) {
            write_value(out, value->map.entries[i].key, walk);
            write_value(out, value->map.entries[i].value, walk);
        }
        walk_leave(walk);
        break;
    default:
        pack_null(out);
    }
}

void pack_value(struct buf *out, const struct value *value) {
    write_value(out, value, &(struct walk){0});
}

/* One scalar, or the header of a container. */
struct token {
    enum value_type type;
    int64_t number; /* A boolean, an integer, a float's bits or a container's count. */
    struct str str;
};

void unpack_fail(struct unpacker *in) {
    *in = (struct unpacker){.failed = true};
}

static inline struct str take(struct unpacker *in, uint64_t len) {
    if (len > in->rest.len) {
        unpack_fail(in);
        return STR("");
    }
    struct str taken = str_slice(in->rest, 0, len);
    in->rest = str_slice(in->rest, len, in->rest.len);
    return taken;
}

static inline uint64_t take_big_endian(struct unpacker *in, unsigned width) {
    struct str bytes = take(in, width);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

static inline struct token integer(int64_t number) {
    return (struct token){.type = VALUE_INT, .number = number};
}

static inline struct token string(struct unpacker *in, uint64_t len) {
    return (struct token){.type = VALUE_STR, .str = take(in, len)};
}

static inline struct token container(struct unpacker *in, enum value_type type, uint64_t count) {
    if (count > in->rest.len)
        unpack_fail(in);
    return (struct token){.type = type, .number = in->failed ? 0 : (int64_t)count};
}

/* Reads the formats that pack_value writes, and fails on the rest (bin, ext, float 32). */
static inline struct token next_token(struct unpacker *in) {
    unsigned tag = (unsigned)take_big_endian(in, 1);
    if (tag < 0x80 || tag >= 0xe0)
        return integer((int8_t)tag);
    if (tag < 0xa0)
        return container(in, tag < 0x90 ? VALUE_MAP : VALUE_LIST, tag & 0x0f);
    if (tag < 0xc0)
        return string(in, tag & 0x1f);
    if (tag >= 0xcc && tag <= 0xcf) {
        uint64_t number = take_big_endian(in, 1U << (tag - 0xcc));
        if (number <= INT64_MAX)
            return integer((int64_t)number);
    } else if (tag >= 0xd0 && tag <= 0xd3) {
        unsigned width = 1U << (tag - 0xd0);
        uint64_t sign = (uint64_t)1 << (8 * width - 1);
        return integer((int64_t)((take_big_endian(in, width) ^ sign) - sign));
    } else if (tag >= 0xd9 && tag <= 0xdb) {
        return string(in, take_big_endian(in, 1U << (tag - 0xd9)));
    } else if (tag >= 0xdc) {
        return container(in, tag < 0xde ? VALUE_LIST : VALUE_MAP,
                         take_big_endian(in, 2U << (tag & 1)));
    } else if (tag == 0xc2 || tag == 0xc3) {
        return (struct token){.type = VALUE_BOOL, .number = tag & 1};
    } else if (tag == 0xcb) {
        return (struct token){.type = VALUE_FLOAT, .number = (int64_t)take_big_endian(in, 8)};
    }
    if (tag != 0xc0)
        unpack_fail(in);
    return (struct token){.type = VALUE_NULL};
}

static inline struct token expect(struct unpacker *in, enum value_type type) {
    struct token token = next_token(in);
    if (token.type == type && !in->failed)
        return token;
    unpack_fail(in);
    return (struct token){.str = STR("")};
}

bool unpack_bool(struct unpacker *in) {
    return expect(in, VALUE_BOOL).number;
}

int64_t unpack_int(struct unpacker *in) {
    return expect(in, VALUE_INT).number;
}

struct str unpack_str(struct unpacker *in) {
    return expect(in, VALUE_STR).str;
}

size_t unpack_list(struct unpacker *in) {
    return (size_t)expect(in, VALUE_LIST).number;
}

size_t unpack_map(struct unpacker *in) {
    return (size_t)expect(in, VALUE_MAP).number;
}

struct str unpack_skip(struct unpacker *in) {
    struct str start = in->rest;
    for (uint64_t owed = 1; owed > 0 && !in->failed; owed--) {
        struct token token = next_token(in);
        if (token.type == VALUE_LIST || token.type == VALUE_MAP)
            owed += (uint64_t)token.number * (token.type == VALUE_MAP ? 2 : 1);
    }
    return in->failed ? STR("") : str_slice(start, 0, start.len - in->rest.len);
}

struct reader {
    struct unpacker in;
    struct arena *arena;
    size_t arena_limit;
    const char *problem;
};

static struct value *read_value(struct reader *reader, int depth);

static bool within_limits(struct reader *reader, int depth) {
    if (depth >= VALUE_MAX_DEPTH || arena_used(reader->arena) > reader->arena_limit) {
        reader->problem = depth >= VALUE_MAX_DEPTH ? "nested too deeply" : "too large";
        unpack_fail(&reader->in);
    }
    return !reader->in.failed;
}

static struct value *read_container(struct reader *reader, struct token token, int depth) {
    bool is_list = token.type == VALUE_LIST;
    struct value *value = is_list ? value_list(reader->arena) : value_map(reader->arena);
    for (int64_t i = 0; within_limits(reader, depth) && i < token.number; i++) {
        struct value *item = read_value(reader, depth + 1);
        if (is_list)
            value_append(value, item);
        else
            value_put(value, item, read_value(reader, depth + 1));
    }
    return value;
}

static struct value *read_value(struct reader *reader, int depth) {
    struct token token = next_token(&reader->in);
    double real;
    switch (token.type) {
    case VALUE_BOOL:
        return value_bool(reader->arena, token.number);
    case VALUE_INT:
        return value_int(reader->arena, token.number);
    case VALUE_FLOAT:
        memcpy(&real, &token.number, sizeof real);
        return value_float(reader->arena, real);
    case VALUE_STR:
        return value_str(reader->arena, token.str);
    case VALUE_LIST:
    case VALUE_MAP:
        return read_container(reader, token, depth);
    default:
        return value_null(reader->arena);
    }
}

struct value *unpack_value(struct arena *arena, struct str bytes, struct error *err) {
    struct reader reader = {
        {.rest = bytes}, arena, arena_used(arena) + UNPACK_MAX_BYTES, "malformed"};
    struct value *value = read_value(&reader, 0);
    if (unpack_done(&reader.in))
        return value;
    error_set(err, "the data is %s", reader.problem);
    return NULL;
}
