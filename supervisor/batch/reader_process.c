#include "supervisor/batch/reader_process.h"

#include "producer/readers/worker.h"
#include "shm/channel.h"

/* Small, since a short run pays for each page that it touches. */
static constexpr size_t RING_CAPACITY = 512 * KIB;

struct reader_arguments {
	const struct inputs *inputs;
	struct reader_setup setup;
};

static int read_input(const struct reader_setup *setup, uint32_t index, struct reader *reader,
		      struct stackpipe_writer *writer)
{
	static struct member_reader members;
	const struct inputs *inputs = container_of(setup, struct reader_arguments, setup)->inputs;
	return input_read(inputs_get_file(inputs, index), &members, reader, writer,
			  setup->time_nanos);
}

static int run_reader(int control, void *argument)
{
	struct reader_arguments *arguments = argument;
	struct reader_setup *setup = &arguments->setup;
	VECTOR_FOR_EACH(file, &arguments->inputs->files)
		setup->largest_size = MAX(setup->largest_size, file->size);
	setup->control = control;
	setup->read_input = read_input;
	setup->inputs_get_count = inputs_get_count(arguments->inputs);
	return reader_main(setup);
}

static void on_notification(struct watch *notification)
{
	if (!notification_drain(notification->fd))
		loop_remove(container_of(notification, struct reader_process, notification)
				    ->worker.loop,
			    notification);
}

int reader_process_start(struct reader_process *reader, struct loop *loop,
			 const struct inputs *inputs, const struct options *options,
			 void (*on_result)(struct watch *control))
{
	int notify_fds[2];
	reader->ring_fd = ring_create(RING_CAPACITY);
	int err = reader->ring_fd < 0 ? reader->ring_fd : channel_create_pair(notify_fds);
	if (err)
		return err;

	/* It keeps every descriptor, since an input may be one of them, as /dev/fd/63 is. */
	struct reader_arguments arguments = { inputs,
					      { .ring = reader->ring_fd,
						.notify_fd = notify_fds[1],
						.time_nanos = options->time_nanos,
						.sample_type = options->sample_type,
						.keeps_timeline = options->sample_per_context,
						.reads_line_hits = options->lines } };
	struct worker_spec plan = { .name = "sp-reader",
				    .main = run_reader,
				    .argument = &arguments };
	reader->notification = (struct watch){ notify_fds[0], on_notification };
	err = worker_start(&reader->worker, loop, &plan, on_result);
	close_fd(&notify_fds[1]);
	if (!err)
		err = loop_add(loop, &reader->notification);
	return err ? err : ring_map(&reader->ring, reader->ring_fd, RING_READER);
}

void reader_process_stop(struct reader_process *reader)
{
	worker_stop(&reader->worker);
	if (reader->worker.loop)
		loop_close(reader->worker.loop, &reader->notification);
}

void reader_request_range(struct reader_process *reader, uint32_t start, uint32_t end)
{
	channel_send(reader->worker.control.fd, &(struct input_range){ start, end },
		     sizeof(struct input_range), -1, 0);
}

void reader_process_release(struct reader_process *reader, uint64_t position)
{
	if (ring_release(&reader->ring, position))
		notification_send(reader->notification.fd);
}
