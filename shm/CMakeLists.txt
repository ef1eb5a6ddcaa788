add_layer(USES profile)
