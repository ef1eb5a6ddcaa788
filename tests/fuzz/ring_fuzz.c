/* The ring and its framing. The input is a writer's positions, then its data. */
#include "fuzz/consume.h"
#include "profile/tables.h"
#include "shm/parts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct ring ring;
	static struct buffer tables[TABLE_COUNT];
	uint64_t positions[2];
	if (!ring.header)
		REQUIRE(!ring_map(&ring, ring_create(RING_MIN_CAPACITY), RING_READER));
	if (size < sizeof(positions) || size > ring.capacity)
		return -1;
	memcpy(positions, data, sizeof(positions));
	ring.position = ring.origin = 0;
	ring.header->committed = positions[0];
	ring.header->origin = positions[1];
	memcpy(memset(ring.data, 0, ring.capacity), data + sizeof(positions),
	       size - sizeof(positions));

	for (struct part_header part; part_peek_header(&ring, &part) > 0;) {
		REQUIRE(part.size >= sizeof(part) && part.size <= ring.capacity);
		part_read(ring_get_pointer(&ring, ring.position), part.size, tables, TABLE_COUNT);
		ring_release(&ring, ring.position += part.size);
		size_t copied = 0;
		for (int table = 0; table < TABLE_COUNT; table++) {
			copied += tables[table].size;
			buffer_clear(&tables[table]);
		}
		REQUIRE(copied < part.size);
	}
	return 0;
}
