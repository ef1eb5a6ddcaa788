/* What a producer commits, passed through the normalizer and a merge. */
#include "fuzz/consume.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	normalize_and_use(data, size, merge_twice);
	return 0;
}
