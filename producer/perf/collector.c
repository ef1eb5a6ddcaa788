#include "producer/perf/collector.h"

static constexpr uint32_t MAX_STACK_DEPTH = 4096;
static constexpr uint64_t MAX_FRAME_SIZE = MIB;
static constexpr int64_t PERF_MAP_CHECK_INTERVAL = 20 * MILLISECOND;

struct stack_walk {
	struct collector *collector;
	struct process *process;
	const struct perf_sample *sample;
	int64_t time;
};

/* Returns the index in `collector->frames`. */
static uint32_t intern_frame(struct collector *collector, struct binary *binary,
			     struct frame_key key, enum stackpipe_frame_type type)
{
	uint32_t id = binary_intern_frame(binary, key);
	struct frame *frame = &binary->cache.frames.items[id];
	if (!frame->user_id && vector_push(&collector->frames, { binary, id, type }))
		frame->user_id = vector_get_count(&collector->frames) - 1;
	return frame->user_id;
}

static void push_kernel_frame(struct collector *collector, uint64_t address)
{
	uint32_t frame = intern_frame(collector, collector->kernel, (struct frame_key){ address },
				      STACKPIPE_FRAME_KERNEL);
	vector_push(&collector->stack, frame ? frame : FRAME_UNKNOWN);
}

static void refresh_perf_map(struct process *process, int64_t time)
{
	if (!process->perf_map || time <= process->perf_map_checked_nanos)
		return;
	uint64_t old_size = process->perf_map->identity.size;
	binary_refresh_perf_map(process->perf_map);
	process->perf_map_checked_nanos = time + PERF_MAP_CHECK_INTERVAL;
	if (process->perf_map->identity.size != old_size)
		process->cache_tag = 0;
}

/* Returns FRAME_NONE if `address` is not code. */
static uint32_t find_user_frame(const struct stack_walk *walk, uint64_t address)
{
	struct process_table *table = walk->collector->table;
	struct process *process = walk->process;
	struct mapping *mapping = process_find_mapping(process, address);
	struct binary *binary = mapping ? process_open_mapping(table, process, mapping) : nullptr;
	if (!binary)
		return FRAME_NONE;
	if (!mapping->file) {
		refresh_perf_map(process, walk->time);
		return intern_frame(walk->collector, binary,
				    (struct frame_key){ address, binary->identity.size },
				    process->runtime);
	}
	binary_read_headers(&table->binaries, binary);
	return intern_frame(walk->collector, binary,
			    (struct frame_key){ address - mapping->start + mapping->offset },
			    STACKPIPE_FRAME_NATIVE);
}

/* Returns nullptr if `address` is not code. The result is valid until the next frame is pushed. */
ALWAYS_INLINE struct collected_frame *push_user_frame(const struct stack_walk *walk,
						      uint64_t address)
{
	struct collector *collector = walk->collector;
	uint32_t tag = walk->process->cache_tag;
	struct cached_address *entry =
		&collector->addresses[(address ^ address >> 13 ^ tag * 1021) %
				      ARRAY_SIZE(collector->addresses)];
	if (unlikely(entry->address != address || entry->tag != tag || !tag))
		*entry = (struct cached_address){ address, tag, find_user_frame(walk, address) };
	return entry->frame && vector_push(&collector->stack, entry->frame)
		       ? &collector->frames.items[entry->frame]
		       : nullptr;
}

static void load_rule(struct collector *collector, struct collected_frame *frame)
{
	frame->rule = binary_get_rule(&collector->table->binaries, frame->binary, frame->frame);
	frame->rule.program.data = arena_copy_string(&collector->programs, frame->rule.program);
	if (!frame->rule.program.data)
		frame->rule = (struct unwind_rule){ UNWIND_FRAME_POINTER };
	if (frame->type == STACKPIPE_FRAME_CPYTHON)
		frame->rule.method = UNWIND_TRAMPOLINE;
}

/* Like push_user_frame(), but returns the frame's rule. */
ALWAYS_INLINE const struct unwind_rule *push_frame_with_rule(const struct stack_walk *walk,
							     uint64_t address)
{
	struct collected_frame *frame = push_user_frame(walk, address);
	if (unlikely(frame && frame->rule.method == UNWIND_NOT_COMPILED))
		load_rule(walk->collector, frame);
	return frame ? &frame->rule : nullptr;
}

/* Pushes the kernel's part of the call chain, and returns the rest. */
static text_t push_kernel_frames(const struct stack_walk *walk)
{
	struct collector *collector = walk->collector;
	struct field_reader chain = { walk->sample->call_chain };
	for (uint64_t address;
	     chain.rest.size && (address = fields_take_u64(&chain)) != PERF_CONTEXT_USER;) {
		/* A return address follows its call, which may be a function's last instruction. */
		if (address < PERF_CONTEXT_MAX)
			push_kernel_frame(collector, address - !vector_is_empty(&collector->stack));
	}
	if (vector_is_empty(&collector->stack) && walk->sample->is_in_kernel &&
	    walk->sample->address)
		push_kernel_frame(collector, walk->sample->address);
	return chain.rest;
}

/* For a sample with no copy of the stack. Returns whether all the addresses are code. */
static bool push_user_chain(const struct stack_walk *walk, text_t addresses)
{
	bool is_exact = true;
	for (struct field_reader chain = { addresses }; chain.rest.size; is_exact = false) {
		if (!push_user_frame(walk,
				     (fields_take_u64(&chain) & CODE_ADDRESS_MASK) - !is_exact))
			return false;
	}
	return true;
}

/*
 * Continues past the end of the stack copy with the chain that the kernel found by frame pointers,
 * for as long as the functions keep one. Returns whether it reached an outermost frame.
 */
static bool continue_with_chain(const struct stack_walk *walk, const struct unwind_cursor *cursor,
				uint64_t frame_pointer, text_t addresses, struct unwind_rule rule)
{
	struct field_reader chain = { addresses };
	for (fields_take_u64(&chain); frame_pointer != cursor->registers[REGISTER_FP];
	     fields_take_u64(&chain)) {
		if (!chain.rest.size || !unwind_read_word(cursor, frame_pointer, &frame_pointer))
			return false;
	}
	while (chain.rest.size && unwind_uses_frame_pointer(rule)) {
		const struct unwind_rule *next = push_frame_with_rule(
			walk, (fields_take_u64(&chain) & CODE_ADDRESS_MASK) - 1);
		if (!next)
			return false;
		rule = *next;
	}
	return rule.method == UNWIND_OUTERMOST;
}

static struct unwind_cursor create_cursor(const struct perf_sample *sample)
{
	struct unwind_cursor cursor = { .stack = sample->stack };
	struct field_reader values = { sample->registers };
	for (uint64_t mask = sample->register_mask; mask; mask &= mask - 1) {
		int index = __builtin_ctzll(mask);
		uint64_t value = fields_take_u64(&values);
		if (SAMPLED_REGISTERS >> index & 1)
			cursor.registers[register_from_perf_index(index)] = value;
	}
	cursor.stack_address = cursor.registers[REGISTER_SP];
	return cursor;
}

/* Code with no unwind table, such as glibc's clone(), often has no frame either. */
static bool lacks_frame_record(const struct stack_walk *walk, struct unwind_cursor cursor)
{
	uint64_t distance = cursor.registers[REGISTER_FP] - cursor.registers[REGISTER_SP];
	return distance > MAX_FRAME_SIZE &&
	       unwind_step(&cursor, &(struct unwind_rule){ UNWIND_NO_FRAME }) == UNWIND_CONTINUES &&
	       process_find_mapping(walk->process, cursor.registers[REGISTER_PC]);
}

/* Returns whether it reached the thread's entry point. */
static bool unwind_user_stack(const struct stack_walk *walk, text_t chain)
{
	u32_vector *stack = &walk->collector->stack;
	struct unwind_cursor cursor = create_cursor(walk->sample);
	uint64_t first_frame_pointer = cursor.registers[REGISTER_FP];
	for (bool is_exact = true; vector_get_count(stack) < MAX_STACK_DEPTH;) {
		uint64_t address = cursor.registers[REGISTER_PC];
		const struct unwind_rule *cached_rule =
			push_frame_with_rule(walk, address - !is_exact);
		if (!cached_rule)
			return false;
		struct unwind_rule rule = *cached_rule;
		/* A signal trampoline is entered at its first instruction, not returned to. */
		if (rule.method == UNWIND_SIGNAL_PROGRAM) {
			(void)vector_pop(stack);
			push_user_frame(walk, address);
		}
		if (is_exact && rule.method <= UNWIND_TRAMPOLINE)
			rule.method = lacks_frame_record(walk, cursor) ? UNWIND_NO_FRAME
								       : UNWIND_FRAME_POINTER;
		enum unwind_result result = unwind_step(&cursor, &rule);
		if (result == UNWIND_TRUNCATED)
			return continue_with_chain(walk, &cursor, first_frame_pointer, chain, rule);
		/* A zero in a leaf with no unwind table may not be a frame pointer. */
		if (result == UNWIND_COMPLETE)
			return rule.method != UNWIND_FRAME_POINTER || !is_exact;
		is_exact = rule.method == UNWIND_SIGNAL_PROGRAM;
	}
	return false;
}

/* Fills `collector->stack`, and returns whether it is complete as far as can be known. */
static bool walk_stack(const struct stack_walk *walk)
{
	const struct perf_sample *sample = walk->sample;
	vector_clear(&walk->collector->stack);
	text_t chain = push_kernel_frames(walk);
	uint32_t kernel_depth = vector_get_count(&walk->collector->stack);
	/* During an exec, the registers are those of a program that is no longer mapped. */
	if (sample->register_mask)
		return unwind_user_stack(walk, chain) ||
		       (kernel_depth && kernel_depth == vector_get_count(&walk->collector->stack));
	if (!chain.size && !sample->is_in_kernel)
		chain = (text_t){ (const char *)&sample->address, sizeof(sample->address) };
	return push_user_chain(walk, chain) && !sample->registers.size;
}

static uint32_t intern_thread(struct collector *collector, struct process *process, uint32_t tid)
{
	if (!process->user_id && vector_push(&collector->processes, process)) {
		process->user_id = vector_get_count(&collector->processes);
		process->reference_count++;
		collector->encoded_size += sizeof(*process) + process->identity.attributes.size;
	}
	struct thread_key thread = { process->user_id, collector->keeps_thread_ids ? tid : 0,
				     process_table_get_thread_name(collector->table, process,
								   tid) };
	return process->user_id ? ROW_INTERN(&collector->threads, &thread) : 0;
}

/* Consecutive samples share most of their stacks, and that part is not looked up again. */
static uint32_t intern_stack(struct collector *collector)
{
	const uint32_t *frame = vector_get_end(&collector->stack);
	const struct stackpipe_link *previous = collector->previous_stack.items;
	uint32_t depth = 0, limit = MIN(vector_get_count(&collector->stack),
					vector_get_count(&collector->previous_stack));
	for (; depth < limit && previous[depth].item == frame[-1]; frame--)
		depth++;
	uint32_t stack = depth ? previous[depth - 1].parent : 0;
	vector_truncate(&collector->previous_stack, depth);
	while (frame != collector->stack.items) {
		stack = chain_intern(&collector->stacks, stack, *--frame);
		vector_push(&collector->previous_stack, { stack, *frame });
	}
	if (vector_has_failed(&collector->previous_stack))
		vector_clear(&collector->previous_stack);
	return stack;
}

void collector_add_sample(struct collector *collector, struct process *process,
			  const struct perf_sample *sample, uint32_t event, int64_t time)
{
	uint32_t frame_count = vector_get_count(&collector->frames);
	refresh_perf_map(process, time);
	if (!process->cache_tag)
		process->cache_tag = ++collector->last_tag;
	bool is_complete = walk_stack(&(struct stack_walk){ collector, process, sample, time });
	if (vector_is_empty(&collector->stack))
		vector_push(&collector->stack, FRAME_UNKNOWN);
	if (!is_complete)
		vector_push(&collector->stack, FRAME_TRUNCATED);

	struct sample_key key = { intern_stack(collector),
				  intern_thread(collector, process, sample->tid), event,
				  collector->has_timestamps ? time : 0 };
	uint32_t id = key.thread ? ROW_INTERN(&collector->samples, &key) : 0;
	if (id >= vector_get_count(&collector->totals)) {
		if (id > vector_get_count(&collector->totals) ||
		    !vector_push(&collector->totals, { .is_truncated = !is_complete }))
			return;
		collector->encoded_size +=
			64 + collector->stack.bytes.size +
			256 * (vector_get_count(&collector->frames) - frame_count);
	}
	struct sample_total *total = &collector->totals.items[id];
	total->count++;
	total->period_sum +=
		(int64_t)MIN(sample->period, (uint64_t)(INT64_MAX - total->period_sum));
}

void collector_resolve_frames(struct collector *collector, struct resolver_waiter *waiter)
{
	VECTOR_FOR_EACH(frame, &collector->frames) {
		if (frame->binary && frame->frame >= frame->binary->cache.resolved_count)
			binary_resolve_frames(frame->binary, waiter);
	}
}

int collector_reset(struct collector *collector)
{
	bool has_failed =
		vector_has_failed(&collector->frames) || vector_has_failed(&collector->processes) ||
		vector_has_failed(&collector->totals) || row_set_has_failed(&collector->stacks) ||
		row_set_has_failed(&collector->threads) || row_set_has_failed(&collector->samples);
	VECTOR_FOR_EACH(frame, &collector->frames) {
		if (frame->binary)
			frame->binary->cache.frames.items[frame->frame].user_id = 0;
	}
	VECTOR_FOR_EACH(process, &collector->processes) {
		(*process)->user_id = 0;
		process_release(*process);
	}
	vector_clear(&collector->processes);
	collector->encoded_size = 0;
	vector_clear(&collector->previous_stack);
	arena_free(&collector->programs);
	memset(collector->addresses, 0, sizeof(collector->addresses));
	bool is_ready = vector_reset_zeroed(&collector->frames, FIRST_BINARY_FRAME) &&
			vector_reset_zeroed(&collector->totals, 1) &&
			chain_set_reset(&collector->stacks) &&
			row_set_reset(&collector->threads, sizeof(struct thread_key)) &&
			row_set_reset(&collector->samples, sizeof(struct sample_key));
	return is_ready && !has_failed ? 0 : -ENOMEM;
}

int collector_init(struct collector *collector)
{
	collector->kernel = binary_create(&collector->table->binaries, BINARY_KERNEL,
					  "/proc/kallsyms", nullptr);
	return collector->kernel ? collector_reset(collector) : -ENOMEM;
}

void collector_free(struct collector *collector)
{
	(void)!collector_reset(collector);
	binary_release(collector->kernel);
	vector_free(&collector->frames);
	vector_free(&collector->processes);
	vector_free(&collector->totals);
	vector_free(&collector->stack);
	vector_free(&collector->previous_stack);
	row_set_free(&collector->stacks);
	row_set_free(&collector->threads);
	row_set_free(&collector->samples);
}
