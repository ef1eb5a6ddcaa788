add_layer(USES producer normalizer encoders)
