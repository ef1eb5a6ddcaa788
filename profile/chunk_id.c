#include "profile/chunk_id.h"

static const uint8_t tag[] = { 0xc4, 0x9b, 0x5e };

static constexpr size_t FAMILY_OFFSET = 10;
/* A table holds at most 4 GiB, and a sample takes 16 bytes. */
static constexpr int INDEX_BITS = 28;
static constexpr uint32_t INDEX_MASK = (1u << INDEX_BITS) - 1;

static uint64_t read_bytes(const uint8_t *id, size_t start, size_t end)
{
	uint64_t value = 0;
	for (size_t i = start; i < end; i++)
		value = value << 8 | id[i];
	return value;
}

void chunk_id_create(uint8_t id[static STACKPIPE_ID_SIZE],
		     const uint8_t profile_id[static STACKPIPE_ID_SIZE], uint32_t first,
		     uint32_t count)
{
	memmove(id, profile_id, STACKPIPE_ID_SIZE);
	if (is_all_zero(id, STACKPIPE_ID_SIZE))
		return;
	memcpy(id, tag, sizeof(tag));
	uint64_t range = (uint64_t)first << INDEX_BITS | MIN(first + count, INDEX_MASK);
	for (size_t i = FAMILY_OFFSET; i-- > sizeof(tag); range >>= 8)
		id[i] = (uint8_t)range;
}

bool chunk_id_parse(const uint8_t id[static STACKPIPE_ID_SIZE], struct chunk_range *range)
{
	uint64_t bits = read_bytes(id, sizeof(tag), FAMILY_OFFSET);
	*range = (struct chunk_range){ (uint32_t)(bits >> INDEX_BITS), bits & INDEX_MASK };
	return memcmp(id, tag, sizeof(tag)) == 0 && range->first < range->end;
}

uint64_t profile_id_get_family(const uint8_t id[static STACKPIPE_ID_SIZE])
{
	return read_bytes(id, FAMILY_OFFSET, STACKPIPE_ID_SIZE);
}
