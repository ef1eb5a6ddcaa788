/*
 * A plug-in that writes the total of each sample type, one to a line.
 *
 *	cc -shared -fPIC totals_encoder.c -o totals.so
 *	stackpipe convert app.cpuprofile --encoder totals.so -o app.totals
 */
#include <stackpipe/encoder.h>
#include <stdio.h>

static int encode(const struct stackpipe_profile *profile, struct stackpipe_output *output)
{
	const struct stackpipe_metadata *metadata = profile->metadata;
	int err = 0;
	for (uint32_t type = 0; !err && type < metadata->sample_type_count; type++) {
		long long total = 0;
		for (uint32_t sample = 0; sample < profile->sample_count; sample++)
			total += stackpipe_values(profile, sample)[type];

		char line[256];
		snprintf(line, sizeof(line), "%.200s %lld\n",
			 stackpipe_string(profile, metadata->sample_types[type].type), total);
		err = stackpipe_write(output, line, strlen(line));
	}
	return err;
}

const struct stackpipe_encoder stackpipe_encoder = {
	.abi = STACKPIPE_ENCODER_ABI,
	.name = "totals",
	.extension = ".totals",
	.encode = encode,
};
