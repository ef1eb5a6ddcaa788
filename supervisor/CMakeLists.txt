add_layer(USES compaction exporter)
