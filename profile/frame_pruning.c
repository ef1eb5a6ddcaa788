#include "profile/frame_pruning.h"

int frame_pruner_init(struct frame_pruner *pruner, text_t drop_frames, text_t keep_frames,
		      struct error *error)
{
	*pruner = (struct frame_pruner){};
	int err = regex_compile_anchored(&pruner->drop, drop_frames, error);
	return err || !keep_frames.size ? err
					: regex_compile_anchored(&pruner->keep, keep_frames, error);
}

void frame_pruner_free(struct frame_pruner *pruner)
{
	regex_free(&pruner->drop);
	regex_free(&pruner->keep);
}

/* Like pprof, this matches a name without its parameter list and without PowerPC's leading dot. */
static text_t simplify_name(text_t name)
{
	name = text_skip(name, text_starts_with(name, TEXT(".")));
	for (size_t i = 0; i < name.size; i++) {
		if (name.data[i] == '(' &&
		    !text_starts_with(text_skip(name, i), TEXT("(anonymous namespace)")) &&
		    !text_ends_with((text_t){ name.data, MIN(i + 2, name.size) },
				    TEXT("operator()")))
			return (text_t){ name.data, i };
	}
	return name;
}

int frame_pruner_match(const struct frame_pruner *pruner, text_t name, struct error *error)
{
	if (!name.size)
		return 0;
	name = simplify_name(name);
	int is_dropped = regex_match(&pruner->drop, name, error);
	if (is_dropped <= 0 || !pruner->keep.code)
		return is_dropped;
	int is_kept = regex_match(&pruner->keep, name, error);
	return is_kept < 0 ? is_kept : !is_kept;
}
