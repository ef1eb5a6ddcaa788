/* Replays a profile's tables to a visitor, in the order that <stackpipe/normalizer.h> promises. */
#include <errno.h>

#include "base/text.h"
#include "base/vector.h"

struct visit {
	const struct stackpipe_profile *profile;
	const struct stackpipe_visitor *visitor;
	void *user;
	VECTOR(bool) delivered; /* for each stack */
	u32_vector frames;
};

static int deliver_stack(struct visit *visit, uint32_t id)
{
	bool *delivered = visit->delivered.items;
	if (!id || delivered[id] || !visit->visitor->stack)
		return 0;

	uint32_t base = id;
	vector_clear(&visit->frames);
	for (; base && !delivered[base]; base = visit->profile->stacks[base].parent)
		vector_push(&visit->frames, visit->profile->stacks[base].item);
	if (vector_has_failed(&visit->frames))
		return -ENOMEM;
	delivered[id] = true;
	return visit->visitor->stack(visit->user, id, base, visit->frames.items,
				     vector_get_count(&visit->frames));
}

static int deliver_all(struct visit *visit)
{
	const struct stackpipe_profile *profile = visit->profile;
	const struct stackpipe_visitor *visitor = visit->visitor;
	int err = visitor->begin ? visitor->begin(visit->user, profile) : 0;
	if (!err && !vector_reset_zeroed(&visit->delivered, profile->stack_count))
		err = -ENOMEM;

	for (uint32_t id = 1; !err && visitor->frame && id < profile->frame_count; id++)
		err = visitor->frame(visit->user, id, &profile->frames[id]);
	for (uint32_t i = 0; !err && i < profile->sample_count; i++) {
		err = deliver_stack(visit, profile->samples[i].stack);
		if (!err && visitor->sample)
			err = visitor->sample(visit->user, &profile->samples[i],
					      stackpipe_values(profile, i));
	}
	return err;
}

int stackpipe_visit(const struct stackpipe_profile *profile,
		    const struct stackpipe_visitor *visitor, void *user)
{
	struct visit visit = { .profile = profile, .visitor = visitor, .user = user };
	int err = deliver_all(&visit);
	vector_free(&visit.delivered);
	vector_free(&visit.frames);

	struct stackpipe_visit_result result = {
		.complete = !err,
		.maps_missing = profile->metadata->flags & STACKPIPE_MAPS_MISSING,
	};
	if (visitor->end)
		visitor->end(user, &result);
	return err;
}
