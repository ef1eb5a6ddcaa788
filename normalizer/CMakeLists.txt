add_layer(USES shm storage)
