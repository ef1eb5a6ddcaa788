#include "analysis/symbols.h"

/* Two directories, such as two checkouts, that hold the same files. */
struct directory_move {
	text_t from, to;
	bool is_known;
};

static int add_run(struct symbols *symbols, const struct call_tree *tree, uint32_t run)
{
	uint32_t count = call_tree_get_function_count(tree);
	struct symbol *own = symbols->of_run[run] =
		ARENA_NEW(&symbols->arena, struct symbol, count);
	for (uint32_t function = 1; own && function < count; function++) {
		uint32_t name = blob_intern(&symbols->names, call_tree_get_name(tree, function));
		uint32_t file = blob_intern(&symbols->files, call_tree_get_file(tree, function));
		if ((name == vector_get_count(&symbols->name_usages) &&
		     !vector_push(&symbols->name_usages, {})) ||
		    (file == vector_get_count(&symbols->file_usages) &&
		     !vector_push(&symbols->file_usages, { .first_run = run, .original = file })))
			return -ENOMEM;
		own[function] = (struct symbol){ name, file };
		struct name_usage *usage = &symbols->name_usages.items[name];
		usage->is_ambiguous |= usage->last_run == run + 1;
		usage->last_run = run + 1;
		symbols->file_usages.items[file].last_run = run;
	}
	return !own || blob_set_has_failed(&symbols->names) || blob_set_has_failed(&symbols->files)
		       ? -ENOMEM
		       : 0;
}

/* A file can only have moved if its old path never appears again after its new one does. */
static bool record_move(struct symbols *symbols, uint32_t from, uint32_t to)
{
	struct file_usage *files = symbols->file_usages.items;
	uint32_t original = files[from].original;
	if (!from || !to || files[to].original != to ||
	    files[original].last_run >= files[to].first_run)
		return false;
	files[to].original = original;
	files[original].last_run = files[to].last_run;
	return true;
}

static struct directory_move strip_common_components(text_t from, text_t to)
{
	struct directory_move move = {};
	for (size_t size = 1; size <= MIN(from.size, to.size) &&
			      from.data[from.size - size] == to.data[to.size - size];
	     size++) {
		if (from.data[from.size - size] == '/')
			move = (struct directory_move){ { from.data, from.size - size + 1 },
							{ to.data, to.size - size + 1 },
							true };
	}
	return move;
}

/* A name that is unique in every run shows where its file went. Returns one moved directory. */
static struct directory_move follow_unique_names(struct symbols *symbols, uint32_t run,
						 uint32_t function_count)
{
	struct directory_move first_move = {};
	for (uint32_t function = 1; function < function_count; function++) {
		struct symbol symbol = symbols->of_run[run][function];
		struct name_usage *usage = &symbols->name_usages.items[symbol.name];
		uint32_t previous_file = usage->last_file, line, column;
		usage->last_file = symbol.file;
		if (usage->is_ambiguous || previous_file == symbol.file)
			continue;
		struct directory_move move =
			strip_common_components(blob_set_get(&symbols->files, previous_file),
						blob_set_get(&symbols->files, symbol.file));
		/* An equal position alone is no evidence. */
		if (!move.is_known &&
		    parse_anonymous_name(blob_set_get(&symbols->names, symbol.name), &line,
					 &column))
			continue;
		if (record_move(symbols, previous_file, symbol.file) && !first_move.is_known)
			first_move = move;
	}
	return first_move;
}

static int follow_directory(struct symbols *symbols, uint32_t run, uint32_t function_count,
			    struct directory_move move)
{
	struct buffer old_path = {};
	for (uint32_t function = 1; move.is_known && function < function_count; function++) {
		uint32_t file = symbols->of_run[run][function].file;
		text_t path = blob_set_get(&symbols->files, file);
		if (!text_starts_with(path, move.to))
			continue;
		old_path.size = 0;
		buffer_append_text(&old_path, move.from);
		buffer_append_text(&old_path, text_skip(path, move.to.size));
		record_move(symbols, blob_find(&symbols->files, buffer_get_text(&old_path)), file);
	}
	int err = old_path.failed ? -ENOMEM : 0;
	buffer_free(&old_path);
	return err;
}

int symbols_build(struct symbols *symbols, const struct run *runs, uint32_t run_count)
{
	symbols->of_run = ARENA_NEW(&symbols->arena, struct symbol *, run_count);
	if (!symbols->of_run || !blob_set_reset(&symbols->names) ||
	    !blob_set_reset(&symbols->files) || !vector_push(&symbols->name_usages, {}) ||
	    !vector_push(&symbols->file_usages, {}))
		return -ENOMEM;

	int err = 0;
	for (uint32_t run = 0; !err && run < run_count; run++)
		err = add_run(symbols, &runs[run].tree, run);
	for (uint32_t run = 0; !err && run < run_count; run++) {
		uint32_t count = call_tree_get_function_count(&runs[run].tree);
		err = follow_directory(symbols, run, count,
				       follow_unique_names(symbols, run, count));
	}
	return err;
}

void symbols_free(struct symbols *symbols)
{
	blob_set_free(&symbols->names);
	blob_set_free(&symbols->files);
	vector_free(&symbols->name_usages);
	vector_free(&symbols->file_usages);
	arena_free(&symbols->arena);
}
