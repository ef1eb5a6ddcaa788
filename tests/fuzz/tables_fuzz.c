/* Any tables that the normalizer can make, split at any byte, passed to every encoder. */
#include "encoders/formats.h"
#include "fuzz/consume.h"
#include "profile/tables.h"
#include "shm/parts.h"

struct loopback {
	struct part_writer parts;
	char part[512];
	size_t capacity;
	struct buffer received[TABLE_COUNT];
};

static void receive_part(struct loopback *loopback, uint32_t flags)
{
	REQUIRE(!part_read(loopback->part, part_seal(&loopback->parts, flags), loopback->received,
			   TABLE_COUNT));
}

static int refill(struct part_writer *parts, size_t required_size)
{
	(void)required_size;
	struct loopback *loopback = container_of(parts, struct loopback, parts);
	if (parts->start)
		receive_part(loopback, 0);
	part_set_memory(parts, loopback->part, 0, loopback->capacity);
	return 0;
}

static void send_and_encode(const struct stackpipe_profile *profile, size_t choice)
{
	struct loopback loopback = { .parts.refill = refill,
				     .capacity = PART_OVERHEAD + 1 + choice % 401 };
	text_t sent[TABLE_COUNT], received[TABLE_COUNT];
	profile_get_tables(profile, sent);
	parts_begin(&loopback.parts);
	for (uint32_t table = 0; table < TABLE_COUNT; table++)
		parts_append(&loopback.parts, table, sent[table].data, sent[table].size);
	receive_part(&loopback, PART_LAST);

	for (int table = 0; table < TABLE_COUNT; table++) {
		received[table] =
			(text_t){ loopback.received[table].data, loopback.received[table].size };
		REQUIRE(text_equal(received[table], sent[table]));
	}
	struct stackpipe_profile copy = profile_from_tables(received);
	for (const struct format *format = formats; format->encoder.name; format++)
		encode_as(&copy, format->encoder.name, choice % 2);
	for (int table = 0; table < TABLE_COUNT; table++)
		buffer_free(&loopback.received[table]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	normalize_and_use(data, size, send_and_encode);
	return 0;
}
